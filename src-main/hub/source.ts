/** Parses what the user typed or pasted to name a model: a path, a hub repository or a URL. */
import { existsSync, realpathSync } from 'node:fs'
import { homedir } from 'node:os'
import { basename, dirname, join, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { WhetstoneError } from '../contract/errors'
import { hubEndpoint, type Repository } from './client'

export interface HubSource {
  kind: 'hub'
  repository: Repository
  /** The path of one GGUF file in the repository. */
  file?: string | undefined
  /** A quantization to look for in the names of its GGUF files, as in `org/repo:Q8_0`. */
  tag?: string | undefined
}

export type Source = HubSource | { kind: 'local'; path: string }

const MAX_LENGTH = 4096
const HUB_HOSTS = /^(www\.)?(huggingface\.co|hf\.co)$/i
const NAME = String.raw`\w[\w.-]{0,95}`
const SHORT_FORM = new RegExp(
  String.raw`^(?<name>${NAME}/${NAME})(@(?<revision>\w[\w.%-]*))?(:(?<tag>${NAME})|/(?<file>.+\.gguf)|/)?$`,
  'i',
)

/** Decides whether the text names a local path or a hub repository. An existing path wins over a repository. */
export function parseSource(typed: string): Source {
  // "Copy as path" on Windows adds the quotes.
  const text = existsSync(typed) ? typed : typed.trim().replace(/^(["'])(.*)\1$/, '$2')
  if (!text || text.length > MAX_LENGTH || text.includes('\0')) throw invalidSource('That is not the name of a model.')
  if (existsSync(text)) return local(text)
  try {
    if (/^file:\/\//i.test(text)) return local(fileURLToPath(text))
    if (/^https?:\/\//i.test(text)) return parseUrl(new URL(text))
    if (HUB_HOSTS.test(text.split('/')[0]!)) return parseUrl(new URL(`https://${text}`))
    const source = parseHubName(text)
    // Treat `models/mine.gguf` as a mistyped path and not as a repository. The same goes for `a/b/mine.gguf` when the
    // folder `a` exists.
    const isPath = /\.gguf$/i.test(text) && (!source?.file || existsSync(text.split('/')[0]!))
    return source && !isPath ? source : local(text.replace(/^~(?=[/\\])/, () => homedir()))
  } catch (error) {
    if (error instanceof TypeError || error instanceof URIError) throw invalidSource('That address is malformed.')
    throw error
  }
}

/** Parses `org/repo`, with an optional `@revision` and then `:tag` or `/file.gguf`. Sources are stored in this form. */
export function parseHubName(text: string): HubSource | undefined {
  const { name, revision = 'main', tag, file } = SHORT_FORM.exec(text)?.groups ?? {}
  return name ? { kind: 'hub', repository: { name, revision: decodeURIComponent(revision) }, tag, file } : undefined
}

/** The inverse of `parseHubName`. */
export function hubName({ name, revision }: Repository, file?: string): string {
  return name + (revision === 'main' ? '' : `@${encodeURIComponent(revision)}`) + (file ? `/${file}` : '')
}

function parseUrl(url: URL): HubSource {
  const mirror = hubEndpoint()
  const isMirror = url.origin === mirror.origin && url.pathname.startsWith(mirror.pathname)
  if (!isMirror && !HUB_HOSTS.test(url.host)) {
    throw invalidSource(`${url.host} is not the Hugging Face hub.`, 'Download the model, then add its file or folder.')
  }
  const segments = url.pathname.slice(isMirror ? mirror.pathname.length : 0).split('/')
  const [owner, name, view, revision = 'main', ...inside] = segments.filter(Boolean)
  const isFile = /^(blob|resolve)$/.test(view ?? '')
  const path = isFile ? decodeURIComponent(inside.join('/')) : (url.searchParams.get('show_file_info') ?? '')
  const source = parseHubName(`${owner}/${name}`)
  const file = /\.gguf$/i.test(path) ? path : undefined
  const isModel = name && !/^(datasets|spaces|collections)$/.test(owner!)
  if (!source || !isModel || (!file && inside.length > (isFile ? 1 : 0))) {
    throw invalidSource('That address is not that of a model repository, or of a GGUF file in one.')
  }
  if (isFile || view === 'tree') source.repository.revision = decodeURIComponent(revision)
  return { ...source, file }
}

/**
 * Resolves symlinks among the folders, so that a file has one canonical path. The file's own name is kept, because in
 * the Hugging Face cache it is a symlink to a blob named by its hash.
 */
function local(text: string): Source {
  const path = resolve(text)
  const folder = dirname(path)
  return { kind: 'local', path: existsSync(folder) ? join(realpathSync(folder), basename(path)) : path }
}

function invalidSource(
  message: string,
  hint = 'Give a .gguf file, a Hugging Face folder, or a repository such as HuggingFaceTB/SmolLM2-135M-Instruct.',
): WhetstoneError {
  return new WhetstoneError('bad_request', message, hint)
}
