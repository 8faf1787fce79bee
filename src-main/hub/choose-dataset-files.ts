/** Chooses the files of one subset and one split of a dataset on the hub, and says which files that leaves out. */
import { posix } from 'node:path'
import { minimatch } from 'minimatch'
import { WhetstoneError } from '../contract/errors'
import { CHOOSE_FILE_HINT } from '../datasets/files/formats'
import { isHeldOut, isTraining, sortNaturally, wordsOf } from '../datasets/files/file-names'
import { hasDataExtension, isDataFile } from '../datasets/files/listing'
import { type Card, Pattern, type Subset } from './dataset-card'
import { type DatasetName, formatDatasetName } from './dataset-name'
import { findSplits, inOneFormat, type Splits } from './dataset-splits'

const MAX_NAMED = 20

/** What is being chosen from. `paths` are all the repository's files, and `data` those that may hold rows. */
interface Listing {
  dataset: DatasetName
  paths: string[]
  data: string[]
}

/** A subset's splits. `prefix` names the subset in a `part`, and `split` is the one that was asked for. */
interface Found {
  splits: Splits
  prefix: string | undefined
  split?: string | undefined
  options?: string[]
  /** True if the files were found by their names alone, so that they may belong to several subsets. */
  isGuessed?: boolean
}

function listOf(names: string[]): string {
  const more = names.length > MAX_NAMED ? ` and ${(names.length - MAX_NAMED).toLocaleString('en')} more` : ''
  return names.slice(0, MAX_NAMED).join(', ') + more
}

/** Finds a name as it was typed, or else in any case. */
const findName = (names: string[], wanted: string | undefined) =>
  names.find((name) => name === wanted) ?? names.find((name) => name.toLowerCase() === wanted?.toLowerCase())

const partOf = (...names: (string | undefined)[]) => posix.join(...names.map((name) => name ?? ''))

function severalError({ dataset }: Listing, what: string, names: string[], part: string): WhetstoneError {
  const message = `The dataset ${dataset.name} has several ${what}: ${listOf(names)}.`
  return new WhetstoneError('bad_request', message, `Name one, as in ${formatDatasetName({ ...dataset, part })}.`)
}

function notFound({ dataset: { name, part } }: Listing, hint: string): WhetstoneError {
  return new WhetstoneError('not_found', `The dataset ${name} has no data file${part ? ` for "${part}"` : ''}.`, hint)
}

const noSuchSubset = (listing: Listing, subsets: Subset[]) =>
  notFound(listing, `Name one of its subsets: ${listOf(subsets.map(({ name }) => name))}.`)

/** The files that a pattern names. A wildcard skips files such as README.md, but a file named in full is taken. */
function matching({ paths, data }: Listing, pattern: string): string[] {
  if (paths.includes(pattern)) return [pattern].filter(hasDataExtension)
  return data.filter(minimatch.filter(pattern, { nobrace: true, noext: true, nonegate: true, nocomment: true }))
}

function splitsOf(listing: Listing, { splits, folder }: Subset): Splits {
  if (!splits) return findSplits(listing.data, folder)
  const filesOf = (patterns: string[]) => [...new Set(patterns.flatMap((pattern) => matching(listing, pattern)))]
  return new Map([...splits].map(([split, patterns]) => [split, filesOf(patterns)]))
}

/** Looks `part` up among the card's subsets and their splits. Returns undefined if it names neither. */
function findDeclared(listing: Listing, subsets: Subset[]): Found | undefined {
  const { part } = listing.dataset
  const [first, ...rest] = part?.split('/') ?? []
  const names = subsets.map(({ name }) => name)
  const usual = subsets.find(({ isDefault }) => isDefault)
  const named = subsets[names.indexOf(findName(names, first)!)] ?? (first === 'default' ? usual : undefined)
  const found = (subset: Subset, split: string | undefined): Found => ({
    splits: splitsOf(listing, subset),
    prefix: subset.name,
    split,
    options: subset.options,
  })
  if (named) return found(named, rest.join('/') || undefined)
  const hasSplit = (subset: Subset) =>
    !part || findName([...(subset.splits ?? splitsOf(listing, subset)).keys()], part) !== undefined
  if (usual && hasSplit(usual)) return found(usual, part)
  const other = subsets.find(hasSplit)
  if (other) throw severalError(listing, 'subsets', names, partOf(other.name, part))
  if (first === 'default' && names.length > 0) throw noSuchSubset(listing, subsets)
  return undefined
}

/** Looks `part` up in the names of files and folders. The subset `default` is the whole repository. */
function findByNames({ dataset: { part }, data }: Listing): Found {
  const [first = 'default', ...rest] = part?.toLowerCase().split('/') ?? []
  if (first === 'default') {
    const folder = data.some((path) => path.startsWith('default/')) ? 'default/' : ''
    const split = rest.join('/') || undefined
    return { splits: findSplits(data, folder), prefix: part && first, split, isGuessed: !part }
  }
  const whole = findSplits(data)
  if (findName([...whole.keys()], part)) return { splits: whole, prefix: undefined, split: part, isGuessed: true }
  const isIn = (path: string, wanted: string) =>
    path.toLowerCase().split('/').includes(wanted) ||
    `-${wordsOf(posix.basename(path)).join('-')}-`.includes(`-${wordsOf(wanted).join('-')}-`)
  const matches = data.filter((path) => [first, ...rest].every((wanted) => isIn(path, wanted)))
  return { splits: findSplits(matches), prefix: part, isGuessed: true }
}

/** Chooses the split that was named, or else the one for training. */
function chooseSplit(listing: Listing, { splits, prefix, split }: Found): string {
  const names = [...splits.keys()].sort()
  if (split !== undefined) {
    const named = findName(names, split)
    if (named) return named
    throw notFound(listing, `Name one of its splits: ${listOf(names)}.`)
  }
  const notHeldOut = names.filter((name) => !isHeldOut(name))
  const likeliest = [names.filter((name) => name === 'train'), notHeldOut.filter(isTraining), notHeldOut, names]
  const [chosen, ...others] = likeliest.find((each) => each.length > 0)!
  if (others.length > 0) throw severalError(listing, 'splits', names, partOf(prefix, chosen))
  return chosen!
}

/** The subset that a file's folders suggest: their path, without `data` and the folders that name a split. */
const subsetOf = (path: string) =>
  posix
    .dirname(path)
    .split('/')
    .filter((name) => !/^(\.|data)$/.test(name) && !isTraining(name) && !isHeldOut(name))
    .join('/')

function checkOneSubset(listing: Listing, files: string[], split: string | undefined): void {
  const subsets = sortNaturally([...new Set(files.map(subsetOf))])
  if (subsets.length < 2) return
  const names = subsets.map((subset) => subset || '(top)')
  throw severalError(listing, 'subsets', names, partOf(subsets.find(Boolean), split))
}

function choose(listing: Listing, card: Card): { files: string[]; notes: string[] } {
  const { dataset, paths, data } = listing
  const { part = '' } = dataset
  if (paths.includes(part) || (part.includes('*') && Pattern.safeParse(part).success)) {
    const files = matching(listing, part)
    if (files.length === 0) throw notFound(listing, CHOOSE_FILE_HINT)
    return { files, notes: [] }
  }
  const found: Found = part.endsWith('/')
    ? { splits: findSplits(data, part), prefix: part, isGuessed: true }
    : (findDeclared(listing, card.subsets) ?? findByNames(listing))
  if (found.splits.size === 0) {
    if (card.subsets.length > 0 && !hasDataExtension(part)) throw noSuchSubset(listing, card.subsets)
    const cannot = `A dataset that is built by a script, or kept in another format, cannot be read. ${CHOOSE_FILE_HINT}`
    throw notFound(listing, data.length > 0 ? `Its files include ${listOf(data)}.` : cannot)
  }

  const split = chooseSplit(listing, found)
  const files = inOneFormat(found.splits.get(split)!)
  if (files.length === 0)
    throw notFound(
      listing,
      `Its card lists no file that can be read for the split ${split}. Name a file, or another split.`,
    )
  if (found.isGuessed) checkOneSubset(listing, files, found.split)
  const subset = found.options && card.subsets.length > 1 ? ` of the subset ${found.prefix}` : ''
  const others = [...found.splits.keys()].filter((name) => name !== split)
  const beside = others.length > 0 ? `, and not ${listOf(others)}` : ''
  const notes = [`In ${dataset.name}, the split ${split}${subset} is read${beside}.`]
  if (found.options?.length) notes.push(`These options in its card are not applied: ${listOf(found.options)}.`)
  if (card.isBroken) notes.push("The list of subsets in its card could not be read, so the files' names decide.")
  return { files, notes }
}

/**
 * Chooses among a repository's `paths`, and throws if the choice is ambiguous. The card's subsets come first, and the
 * names of files after them. `notes` say what was chosen, and name the data files that were not.
 */
export function chooseDatasetFiles(paths: string[], dataset: DatasetName, card: Card) {
  const data = paths.filter((path) => isDataFile(path) && posix.basename(path) !== 'config.json')
  const { files, notes } = choose({ dataset, paths, data }, card)
  const chosen = new Set(files)
  const left = sortNaturally(data.filter((path) => !chosen.has(path)))
  if (left.length > 0) notes.push(`These files of ${dataset.name} are left out: ${listOf(left)}.`)
  return { chosen, notes }
}
