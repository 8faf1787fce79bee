/** Sorts a dataset's files into splits by their names, with the rules of the `datasets` library and in its order. */
import { posix } from 'node:path'
import { isHeldOut } from '../datasets/files/file-names'
import { chooseAmong } from '../datasets/files/listing'

/** The paths of the files of each split, by the split's name. */
export type Splits = Map<string, string[]>

/** Matches a shard's name as the library writes it (`train-00000-of-00004`), and captures the split. */
const SHARD = /^(.+)-\d{5}-of-\d{5}/

/** The words that name a split, between separators or digits. */
const splitWords = Object.entries({
  train: 'train|training',
  validation: 'validation|valid|dev|val',
  test: 'test|testing|eval|evaluation',
}).map(([split, words]) => [split, new RegExp(String.raw`(^|[-._ \d/])(${words})([-._ \d/]|$)`, 'i')] as const)

function groupBy(paths: string[], splitOf: (path: string) => string | undefined): Splits {
  const splits: Splits = new Map()
  for (const path of paths) {
    const split = splitOf(path)
    if (split !== undefined) (splits.get(split) ?? splits.set(split, []).get(split)!).push(path)
  }
  return splits
}

const splitOfShard = (path: string) => SHARD.exec(posix.basename(path))?.[1]
const splitNamedIn = (name: string) => splitWords.find(([, words]) => words.test(name))?.[0]

/**
 * Finds the splits of the `paths` in `folder`. The first of these rules that any file meets decides for all of them:
 * shards in `data/`, a split's word in a folder's name, and a split's word in a file's name.
 */
export function findSplits(paths: string[], folder = ''): Splits {
  const inside = paths.filter((path) => path.startsWith(folder))
  const folderOf = (path: string) => posix.dirname(path.slice(folder.length))
  const sharded = groupBy(inside, (path) => (folderOf(path) === 'data' ? splitOfShard(path) : undefined))
  // The library would stop at held-out shards, though the training rows are in another file.
  if ([...sharded.keys()].some((split) => !isHeldOut(split)) || [...sharded.values()].flat().length === inside.length)
    return sharded

  const byFolder = groupBy(inside, (path) => splitNamedIn(folderOf(path)))
  const splits = byFolder.size > 0 ? byFolder : groupBy(inside, (path) => splitNamedIn(posix.basename(path)))
  // Files that name no split are for training, unless others are named as that. The library would drop data.csv
  // beside test.csv, and leave only the test rows.
  const named = new Set([...splits.values()].flat())
  const { chosen } = chooseAmong(inside)
  const unnamed = chosen.filter((path) => !named.has(path))
  const training = splits.get('train') ?? unnamed
  if (training.length > 0) splits.set('train', chooseAmong(training).chosen)
  // Shards with different names are different splits, such as `train_sft` and `train_gen`.
  return new Map(
    [...splits].flatMap(([split, files]) => {
      const shards = groupBy(files, splitOfShard)
      return shards.size > 1 ? [...shards] : [[split, files]]
    }),
  )
}

/** The formats that win a tie, best first. */
const favourites = ['parquet', 'jsonl', 'json', 'csv']

const partsOf = (path: string) => /^(.*?)\.([^.]+)(?:\.gz)?$/.exec(path.toLowerCase())!.slice(1) as [string, string]

/**
 * Keeps the files of the commonest format, since a dataset often has the same rows in several. JSON and JSON Lines count
 * as one format, as they do for the library, unless two files differ only in that.
 */
export function inOneFormat(paths: string[]): string[] {
  const formats = groupBy(paths, (path) => partsOf(path)[1])
  const rank = (format: string) => [...favourites, format].indexOf(format)
  const [[best, kept] = ['', []]] = [...formats].sort(([one, files], [other, others]) => {
    return others.length - files.length || rank(one) - rank(other)
  })
  const stems = new Set(kept.map((path) => partsOf(path)[0]))
  return paths.filter((path) => {
    const [stem, format] = partsOf(path)
    return format === best || (format.includes('json') && best.includes('json') && !stems.has(stem))
  })
}
