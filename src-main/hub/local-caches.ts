/** Finds the GGUF files that Ollama, LM Studio and the Hugging Face cache hold. Their folders are never written to. */
import { readdir, readFile, realpath, stat } from 'node:fs/promises'
import { homedir } from 'node:os'
import { basename, dirname, join, relative, sep } from 'node:path'
import { z } from 'zod'
import { nameOfGguf, partsOf } from '../models/convert/parts'
import { isModelFile } from './choose-gguf'

const LIMITS = { depth: 5, entries: 20_000, settingsBytes: 2 ** 20 }

export interface CachedModel {
  path: string
  name: string
  place: string
  bytes: number
}

/** Lists the files under `root`, within `LIMITS`. A missing or unreadable folder counts as empty. */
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
    // The file belongs to another program, and may be missing or half written.
  }
  return undefined
}

const Manifest = z.object({ layers: z.array(z.object({ mediaType: z.string(), digest: z.string() })) })

/** Lists Ollama's models. Each has a manifest at `manifests/host/owner/name/tag`, which gives its weights' hash. */
async function inOllama(root: string) {
  const cached = []
  for (const file of await filesUnder(join(root, 'manifests'))) {
    const layers = (await readSettings(file, Manifest))?.layers ?? []
    const [path, projector] = ['.model', '.projector'].map((type) => {
      const digest = layers.find(({ mediaType }) => mediaType.endsWith(type))?.digest ?? ''
      return /^sha256:[0-9a-f]{64}$/.test(digest) ? join(root, 'blobs', digest.replace(':', '-')) : undefined
    })
    const [, owner, name, tag] = relative(join(root, 'manifests'), file).split(sep)
    const shown = `${owner === 'library' ? '' : `${owner}/`}${name}:${tag}`
    if (path) cached.push({ path, name: shown, place: 'Ollama', projector })
  }
  return cached
}

/** The picture encoders that Ollama's manifests list with a file in its `blobs` folder. */
export async function projectorsInOllama(blob: string): Promise<string[]> {
  const models = (await inOllama(dirname(dirname(blob)))).filter(({ path }) => path === blob)
  return [...new Set(models.flatMap(({ projector }) => projector ?? []))]
}

async function inFolder(root: string, place: string): Promise<Omit<CachedModel, 'bytes'>[]> {
  const files = (await filesUnder(root)).filter((path) => isModelFile(basename(path)))
  return files.map((path) => ({ path, name: nameOfGguf(basename(path)), place }))
}

/** Lists the models without opening their files. A file that is reached by two paths is listed once. */
export async function listCachedModels(): Promise<CachedModel[]> {
  const { OLLAMA_MODELS, HF_HUB_CACHE, HF_HOME, XDG_CACHE_HOME } = process.env
  const home = homedir()
  const studio = await readSettings(join(home, '.lmstudio', 'settings.json'), z.object({ downloadsFolder: z.string() }))
  const studioFolders = [join(home, '.lmstudio', 'models'), join(home, '.cache', 'lm-studio', 'models')]
  const found = await Promise.all([
    // /usr/share/ollama is the home folder of Ollama's system service on Linux.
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
  const cached = new Map<string, CachedModel>()
  for (const file of found.flat()) {
    const [real, stats] = await Promise.all([realpath(file.path), stat(file.path)]).catch(() => [])
    if (!real || !stats?.isFile() || cached.has(real)) continue
    const parts = await Promise.all(partsOf(file.path).map((part) => stat(part).catch(() => undefined)))
    const { path, name, place } = file
    cached.set(real, { path, name, place, bytes: parts.reduce((sum, part) => sum + (part?.size ?? 0), 0) })
  }
  return [...cached.values()].sort((one, other) => one.name.localeCompare(other.name))
}
