/** Parses the name of a dataset on the hub, and turns an address copied from a browser into such a name. */
import { WhetstoneError } from '../contract/errors'
import { hubEndpoint } from './client'

export interface DatasetName {
  /** `owner/name` */
  name: string
  revision: string
  /** A subset, a split, both as `subset/split`, a file, a pattern of files, or a folder with a final slash. */
  part?: string | undefined
}

/** Matches an owner's or a repository's name. */
export const NAME = String.raw`\w[\w.-]{0,95}`
/** A revision's slashes are written as `%2F`, except in the hub's own branches. */
const REVISION = String.raw`refs/(?:convert|pr)/\w+|[\w~][\w.%+-]{0,199}`
const FULL_NAME = new RegExp(
  String.raw`^hf:(?<name>${NAME}/${NAME})(@(?<revision>${REVISION}))?([:/](?<part>[^\0-\x1f]{0,1000}))?$`,
)
const PAGE = new RegExp(
  String.raw`^(?:(?<view>blob|resolve|raw|blame|tree|commits?)/(?<revision>${REVISION})(?:/|$)|(?:embed/)?viewer/)(?<path>.*)`,
)

function invalidName(): WhetstoneError {
  return new WhetstoneError(
    'bad_request',
    'That is not the name of a dataset on the hub.',
    'Write it as hf:owner/name or hf:owner/name:subset/split, or paste the address of its page.',
  )
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text)
  } catch {
    throw invalidName()
  }
}

export function parseDatasetName(text: string): DatasetName {
  const { name, revision = 'main', part } = FULL_NAME.exec(text)?.groups ?? {}
  if (!name) throw invalidName()
  // The hub's pages abbreviate the branch that holds its Parquet copy of a dataset.
  return {
    name,
    revision: revision === '~parquet' ? 'refs/convert/parquet' : decode(revision),
    part: part || undefined,
  }
}

/** The inverse of `parseDatasetName`. */
export function formatDatasetName({ name, revision, part }: DatasetName): string {
  return `hf:${name}${revision === 'main' ? '' : `@${encodeURIComponent(revision)}`}${part ? `:${part}` : ''}`
}

/** The part of an address after `/datasets/`, if the address is on the hub or on its mirror. */
function pathOnHub(text: string): string | undefined {
  const onHub = /^(?:https?:\/\/)?(?:www\.)?(?:huggingface|hf)\.co\/datasets\/(.*)/i.exec(text)
  if (onHub || !/^https?:\/\//i.test(text)) return onHub?.[1]
  const mirror = `${hubEndpoint().href.replace(/\/+$/, '')}/datasets/`
  return text.startsWith(mirror) ? text.slice(mirror.length) : undefined
}

/**
 * The `hf:` name for the address of a dataset, or of one of its files, folders, subsets, splits or revisions. Returns
 * undefined for any other text.
 */
export function nameOfAddress(text: string): string | undefined {
  const inFileSystem = /^hf:\/\/datasets\/(.*)/i.exec(text)
  if (inFileSystem) return formatDatasetName(parseDatasetName(`hf:${inFileSystem[1]}`))
  const address = pathOnHub(text)
  if (address === undefined) return undefined

  const [owner, repository = '', ...rest] = address.replace(/[?#].*/, '').split('/')
  const name = `${owner}/${repository.replace(/\.git$/, '')}`
  const { view, revision = 'main', path = '' } = PAGE.exec(rest.filter(Boolean).join('/'))?.groups ?? {}
  // Older addresses of the viewer call the default subset `owner--name`.
  const inside = view ? decode(path) : decode(path).replace(`${owner}--${repository}`, 'default')
  const part = view === 'tree' && inside ? `${inside}/` : inside
  return formatDatasetName({ ...parseDatasetName(`hf:${name}@${revision}`), part })
}
