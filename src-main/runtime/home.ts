import { existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs'
import { mkdtemp, readdir, rm, writeFile } from 'node:fs/promises'
import { homedir } from 'node:os'
import { basename, join, resolve, sep } from 'node:path'
import { toFailure, WhetstoneError } from '../contract/errors'
import { writeAtomically } from '../formats/atomic'

/** The paths in the home folder, where Whetstone stores everything. All are absolute, and every folder exists. */
export interface Home {
  root: string
  /** The SQLite file. */
  database: string
  models: string
  /** An empty file for each model that has been compared with llama.cpp, named by its hash. */
  compared: string
  /** Incomplete downloads from the hub, kept so that they can resume. */
  downloads: string
  datasets: string
  /** Files sent from a browser. */
  uploads: string
  /** Pictures that came as bytes, and the cache of the picture encoders' results. */
  pictures: string
  runs: string
  exports: string
  locks: string
  logs: string
  /** Temporary files. Only unfinished predictions outlast the call that made them. */
  scratch: string
}

/** What the root holds besides the paths of `Home`: the files that SQLite keeps beside the database, and settings. */
const OTHER_ENTRIES = /^(whetstone\.db([-.].+)?|mcp|window|api-key\.txt|hub-token\.json|storage-folder\.txt)$/

/** Whether a name in the home's root is for Whetstone alone, whether or not it exists yet. The exports are not. */
export function isReservedName(home: Home, name: string): boolean {
  const own = (Object.values(home) as string[]).filter((path) => path !== home.root && path !== home.exports)
  return own.some((path) => basename(path) === name.toLowerCase()) || OTHER_ENTRIES.test(name.toLowerCase())
}

/** The existing entries of the root that have reserved names. The user may keep files of their own beside them. */
export function reservedPaths(home: Home): string[] {
  return readdirSync(home.root)
    .filter((name) => isReservedName(home, name))
    .map((name) => join(home.root, name))
}

/** The platform's application-data folder. On Windows it is the local one, since models are too large to roam. */
function platformHome(): string {
  const { LOCALAPPDATA, XDG_DATA_HOME } = process.env
  if (process.platform === 'win32') return join(LOCALAPPDATA || join(homedir(), 'AppData', 'Local'), 'Whetstone')
  if (process.platform === 'darwin') return join(homedir(), 'Library', 'Application Support', 'Whetstone')
  return join(XDG_DATA_HOME || join(homedir(), '.local', 'share'), 'whetstone')
}

/** The file that records the storage folder that the user chose in place of the platform's default. */
const pointerFile = () => join(platformHome(), 'storage-folder.txt')

export function defaultHome(): string {
  if (process.env.WHETSTONE_HOME) return process.env.WHETSTONE_HOME
  const chosen = existsSync(pointerFile()) && readFileSync(pointerFile(), 'utf8').replace(/[\r\n]+$/, '')
  if (!chosen || existsSync(chosen)) return chosen || platformHome()
  // Fail here, since creating an empty home at that path would look as if all the data had been lost.
  const hint = `Plug its disk in. To go back to the usual folder, delete ${pointerFile()}.`
  throw new WhetstoneError('not_found', `The storage folder ${chosen} is not there.`, hint)
}

async function isEmptyOrHome(path: string): Promise<boolean> {
  const names = await readdir(makeFolder(path))
  return names.length === 0 || names.includes('whetstone.db') || path === platformHome()
}

/**
 * Records `given` as the storage folder for the next start. If it already holds unrelated files, a "Whetstone"
 * subfolder is used instead.
 */
export async function chooseHome(given: string): Promise<void> {
  if (process.env.WHETSTONE_HOME)
    throw new WhetstoneError(
      'bad_request',
      'WHETSTONE_HOME decides the storage folder.',
      'Change or unset that variable.',
    )
  const path = resolve(given)
  const current = defaultHome()
  if (path.startsWith(current + sep))
    throw new WhetstoneError('bad_request', `${path} is inside the storage folder.`, 'Choose a folder outside it.')
  let root = path
  for (let copy = 1; !(await isEmptyOrHome(root)); copy++)
    root = join(path, copy === 1 ? 'Whetstone' : `Whetstone ${copy}`)
  await rm(await mkdtemp(join(root, '.writable-')), { recursive: true })
  await writeAtomically(pointerFile(), (temporary) => writeFile(temporary, `${root}\n`))
}

function makeFolder(path: string): string {
  try {
    // Mode 0700 keeps the user's data private on a shared machine.
    mkdirSync(path, { recursive: true, mode: 0o700 })
    return path
  } catch (cause) {
    const { code, message } = toFailure(cause)
    const hint = 'Set WHETSTONE_HOME to a folder that you can write to, with room for models.'
    throw new WhetstoneError(code, `The home folder could not be made. ${message}`, hint, { cause })
  }
}

export function openHome(path = defaultHome()): Home {
  const root = makeFolder(resolve(path))
  const folder = (name: string) => makeFolder(join(root, name))
  return {
    root,
    database: join(root, 'whetstone.db'),
    models: folder('models'),
    compared: folder('compared'),
    downloads: folder('downloads'),
    datasets: folder('datasets'),
    uploads: folder('uploads'),
    pictures: folder('pictures'),
    runs: folder('runs'),
    exports: folder('exports'),
    locks: folder('locks'),
    logs: folder('logs'),
    scratch: folder('scratch'),
  }
}
