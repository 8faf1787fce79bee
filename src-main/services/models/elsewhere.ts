/** The GGUF files that other programs on this computer already hold. Their folders are only ever read. */
import { readdir, readFile, realpath, stat } from 'node:fs/promises'
import { homedir } from 'node:os'
import { basename, join, relative, sep } from 'node:path'
import { z } from 'zod'
import { toFailure } from '../../contract/errors'
import type { Offer } from '../../contract/model'
import { elementCount } from '../../formats/ggml-types'
import { readGgufPart } from '../../formats/gguf'
import { isModelFile } from '../../hub/choose-gguf'
import { nameOfGguf } from '../../models/convert/parts'
import { trainableArchitectures } from '../../models/families/registry'
import { checkTrainable } from '../../models/supported'
import { fitOf, nearestTo } from './catalogue'

const LIMITS = { depth: 5, entries: 20_000, settingsBytes: 2 ** 20 }

export interface Held {
  path: string
  name: string
  place: string
  bytes: number
}

/** A folder that is absent or shut is empty. */
async function filesUnder(root: string): Promise<string[]> {
  const files: string[] = []
  let left = LIMITS.entries
  async function walk(folder: string, depth: number): Promise<void> {
    for (const entry of await readdir(folder, { withFileTypes: true }).catch(() => [])) {
      if (left-- <= 0) return
      const path = join(folder, entry.name)
      const isFolder = (entry.isSymbolicLink() ? await stat(path).catch(() => entry) : entry).isDirectory()
      if (!isFolder) files.push(path)
      else if (depth < LIMITS.depth && !/^(blobs|datasets--.*)$/.test(entry.name)) await walk(path, depth + 1)
    }
  }
  await walk(root, 0)
  return files
}

async function readSettings<Value>(path: string, schema: z.ZodType<Value>): Promise<Value | undefined> {
  try {
    const stats = await stat(path)
    if (stats.isFile() && stats.size < LIMITS.settingsBytes)
      return schema.parse(JSON.parse(await readFile(path, 'utf8')))
  } catch {
    // It is another program's, and may be absent or half written.
  }
  return undefined
}

const Manifest = z.object({ layers: z.array(z.object({ mediaType: z.string(), digest: z.string() })) })

/** A manifest is at `manifests/host/owner/name/tag`, and names its weights by their hash. */
async function inOllama(root: string): Promise<Omit<Held, 'bytes'>[]> {
  const held = []
  for (const file of await filesUnder(join(root, 'manifests'))) {
    const weights = (await readSettings(file, Manifest))?.layers.find(({ mediaType }) => mediaType.endsWith('.model'))
    const hash = /^sha256:([0-9a-f]{64})$/.exec(weights?.digest ?? '')?.[1]
    const [, owner, name, tag] = relative(join(root, 'manifests'), file).split(sep)
    const shown = `${owner === 'library' ? '' : `${owner}/`}${name}:${tag}`
    if (hash) held.push({ path: join(root, 'blobs', `sha256-${hash}`), name: shown, place: 'Ollama' })
  }
  return held
}

async function inFolder(root: string, place: string): Promise<Omit<Held, 'bytes'>[]> {
  const files = (await filesUnder(root)).filter((path) => isModelFile(basename(path)))
  return files.map((path) => ({ path, name: nameOfGguf(basename(path)), place }))
}

/** Reads no model. A file that is known by two names is listed once. */
export async function listHeld(): Promise<Held[]> {
  const { OLLAMA_MODELS, HF_HUB_CACHE, HF_HOME, XDG_CACHE_HOME } = process.env
  const home = homedir()
  const studio = await readSettings(join(home, '.lmstudio', 'settings.json'), z.object({ downloadsFolder: z.string() }))
  const studioFolders = [join(home, '.lmstudio', 'models'), join(home, '.cache', 'lm-studio', 'models')]
  const found = await Promise.all([
    // The second is where Ollama's service keeps them on Linux.
    ...(OLLAMA_MODELS
      ? [OLLAMA_MODELS]
      : [home, '/usr/share/ollama'].map((owner) => join(owner, '.ollama', 'models'))
    ).map(inOllama),
    ...[...(studio ? [studio.downloadsFolder] : []), ...studioFolders].map((root) => inFolder(root, 'LM Studio')),
    inFolder(
      HF_HUB_CACHE || join(HF_HOME || join(XDG_CACHE_HOME || join(home, '.cache'), 'huggingface'), 'hub'),
      'Hugging Face cache',
    ),
  ])
  const held = new Map<string, Held>()
  for (const file of found.flat()) {
    const [real, stats] = await Promise.all([realpath(file.path), stat(file.path)]).catch(() => [])
    if (real && stats?.isFile() && !held.has(real)) held.set(real, { ...file, bytes: stats.size })
  }
  return [...held.values()].sort((one, other) => one.name.localeCompare(other.name))
}

/** Reads the file's header, to say whether it can be trained. */
export async function offerOf({ path, name, place, bytes }: Held): Promise<Offer> {
  const offer: Offer = { source: path, name, place, bytes, problem: null }
  try {
    const gguf = await readGgufPart(path)
    // The first part of a split model lists only its own tensors.
    if ((gguf.number('split.count') ?? 1) > 1 && trainableArchitectures.includes(gguf.string('general.architecture')!))
      return offer
    offer.parameters = [...gguf.tensors.values()].reduce((sum, { shape }) => sum + elementCount(shape), 0)
    checkTrainable(gguf)
    return { ...offer, ...fitOf(offer.parameters, bytes) }
  } catch (error) {
    const problem = toFailure(error).message.replace(path, 'It').replace(basename(path), 'It')
    return { ...offer, problem, nearest: nearestTo(name, offer.parameters) }
  }
}
