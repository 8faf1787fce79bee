/**
 * The one guard for everything that is written to a place that the user names. No output replaces an input, a model or
 * a file of the home other than an export, whatever name it is reached by, and whether or not `overwrite` is set.
 */
import { type BigIntStats, closeSync, openSync, readdirSync, readSync, realpathSync } from 'node:fs'
import { basename, dirname, join, relative, resolve, sep } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import { isPictureName } from '../../contract/picture'
import { isDataFile } from '../../datasets/files/listing'
import { pictureKindOf } from '../../formats/picture-kinds'
import type { Context } from '../../runtime/context'
import { findByIdentity, identityIn, identityOf, isTaken, liesIn, placesOf, statsOf } from '../../runtime/file-identity'
import { type Home, isReservedName, reservedPaths } from '../../runtime/home'
import { SCRATCH_NAME } from '../../runtime/scratch'
import { listModels } from '../../store/models'
import { type InputFile, inputsOf } from './inputs'

const ELSEWHERE = 'Choose another place for the output.'
const OUTSIDE_HOME = 'Choose a place outside that folder, or in its exports folder.'

/** An export of a language model or a log, which a folder of inputs may hold and which is never read from it. */
const NEVER_READ = /\.(gguf(\.md|\.jinja)?|log)$/i

/** The input of the call that writes, whose fields name what the call reads. */
export type OutputRequest = { overwrite?: boolean | undefined } & Record<string, unknown>

/** The one refusal that `overwrite` lifts. A host that has a way to ask for that can add it to the hint. */
export class OutputExists extends WhetstoneError {
  constructor(path: string) {
    super('already_exists', `${path} already exists.`, 'Choose another name, or move that file away.')
  }
}

/** Names the file that `path` turned out to be, when the user may not know that they are the same. */
const also = (path: string, found: string) => (found === path ? path : `${path}, which is also ${found},`)

function partOfHome(home: Home, subject: string): WhetstoneError {
  const message = `${subject} is part of Whetstone's storage folder, ${home.root}, and is never written over.`
  return new WhetstoneError('bad_request', message, OUTSIDE_HOME)
}

function partOfInput({ path, role, isData }: InputFile, subject: string, found: string): WhetstoneError {
  const what = found === path ? role : `part of ${role}`
  const message = `${subject} is ${what}${isData ? ', so the output would become part of the data' : ''}.`
  return new WhetstoneError('bad_request', message, `An input is never written over. ${ELSEWHERE}`)
}

/** Throws when a new file at `path` would be in a folder that is Whetstone's alone, or in the data being read. */
function checkLocation(home: Home, path: string, inputs: InputFile[]): void {
  for (const place of placesOf(path)) {
    const folder = dirname(place)
    // A command that prints its result first has the call write it to a scratch folder.
    if (SCRATCH_NAME.test(basename(folder)) && liesIn(folder, home.scratch) && !isTaken(place)) continue
    const [first] = relative(realpathSync.native(home.root), place).split(sep)
    if (isReservedName(home, first!) || reservedPaths(home).some((reserved) => liesIn(place, reserved)))
      throw partOfHome(home, also(path, place))
    if (!NEVER_READ.test(place) && inputs.some((input) => input.isData && liesIn(place, input.path))) {
      const message = `${also(path, place)} would become part of the data that is being read.`
      throw new WhetstoneError('bad_request', message, ELSEWHERE)
    }
  }
}

/** A sheet may name a picture anywhere, and no output is one, so every picture is spared. */
function isPicture(path: string): boolean {
  if (!statsOf(path)?.isFile()) return false
  if (isPictureName(path)) return true
  const [start, descriptor] = [Buffer.alloc(16), openSync(path, 'r')]
  try {
    return pictureKindOf(start.subarray(0, readSync(descriptor, start))) !== undefined
  } finally {
    closeSync(descriptor)
  }
}

/** Throws when what is at `path` already may not be replaced. Replacing a folder replaces all that it holds. */
function checkReplaceable({ db, home }: Context, path: string, inputs: InputFile[]): void {
  const [stats, identity] = [statsOf(path), identityOf(path)]
  const holds = (file: string) => placesOf(file).some((place) => liesIn(place, path))
  if (listModels(db).some(({ path, mmproj }) => holds(path) || (mmproj && holds(mmproj.path))))
    throw new WhetstoneError('in_use', `${path} is or holds a model, which is never replaced.`, 'Choose another name.')

  const inHome = placesOf(path).find((place) => liesIn(place, home.root) && !liesIn(dirname(place), home.exports))
  if (inHome) throw partOfHome(home, also(path, inHome))
  if (!stats || !identity) return
  if (!stats.isFile() && !stats.isDirectory())
    throw new WhetstoneError('bad_request', `${path} is not a plain file.`, ELSEWHERE)
  if (holds(home.root)) throw new WhetstoneError('bad_request', `${path} holds the storage folder.`, ELSEWHERE)

  const files = stats.isDirectory() ? readdirSync(path).map((name) => join(path, name)) : []
  for (const file of [path, ...files]) {
    const own = identityOf(file)
    if (!own) continue
    if (isPicture(file))
      throw new WhetstoneError('bad_request', `${file} is a picture, which is never replaced.`, ELSEWHERE)
    // The home may be a large folder of the user's, so all of it is searched only for a file that has a second name.
    const hasOtherName = statsOf(file)?.isFile() && statsOf(file)!.nlink > 1n
    const stored = findByIdentity(own, hasOtherName ? [home.root] : reservedPaths(home), [home.exports])
    if (stored) throw partOfHome(home, also(file, stored))
    for (const input of inputs) {
      const found = findByIdentity(own, [input.path])
      if (found && (found === input.path || !NEVER_READ.test(found))) throw partOfInput(input, also(file, found), found)
    }
  }
}

function checkPlace(context: Context, path: string, request: object): void {
  const inputs = inputsOf(context.db, request)
  if (isTaken(path)) checkReplaceable(context, path, inputs)
  checkLocation(context.home, path, inputs)
}

/**
 * Throws unless a call may write `path`. `writeOutput` calls this, so a handler needs it only to refuse before
 * long work.
 */
export function checkOutput(context: Context, path: string, request: OutputRequest): void {
  checkPlace(context, path, request)
  if (isTaken(path) && !request.overwrite) throw new OutputExists(path)
}

/**
 * Checks a call's `out`. The app does so before every handler, so that a new call is guarded without asking. A handler
 * then gives each file that it writes, in the folder `out` or beside the file `out`, to `writeOutput`.
 */
export function checkOutField(context: Context, request: OutputRequest): void {
  if (typeof request.out !== 'string') return
  const path = resolve(request.out)
  if (statsOf(path)?.isDirectory()) checkLocation(context.home, path, inputsOf(context.db, request))
  else checkPlace(context, path, request)
}

/**
 * Throws when the open file `output`, to which a shell has redirected a command, belongs to the home. The logs are
 * exempt, and so is an empty file, which the shell has just made, unless that is the database.
 */
export function checkRedirectionToHome(home: Home, output: BigIntStats): void {
  const roots = output.size === 0n ? [home.database] : reservedPaths(home)
  const found = findByIdentity(identityIn(output), roots, [home.logs])
  if (found) throw partOfHome(home, `Standard output, ${found},`)
}

/** Throws when that file is one that `request` reads. A log or a new report in a folder of data is not one. */
export function checkRedirectionToInput({ db }: Context, output: BigIntStats, request: object): void {
  for (const input of inputsOf(db, request)) {
    if (!input.isData && statsOf(input.path)?.isDirectory()) continue
    const found = findByIdentity(identityIn(output), [input.path])
    const isReport = output.size === 0n && /\.(txt|md)$/i.test(found ?? '')
    if (found === input.path || (found && (isDataFile(basename(found)) || isPictureName(found)) && !isReport))
      throw partOfInput(input, `Standard output, ${found},`, found)
  }
}
