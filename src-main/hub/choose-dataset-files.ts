import { posix } from 'node:path'
import { WhetstoneError } from '../contract/errors'
import { chooseAmong, isDataFile, isHeldOut, isTraining, wordsOf } from '../datasets/files/listing'
import type { HubFile } from './client'

/** Matches a shard's name as the `datasets` library writes it (`train-00000-of-00004`), and captures the split. */
const SHARD = /^(.+)-\d{5}-of-\d{5}/

/** The subset that a file belongs to: its folder path, without `data` and the folders that name a split. */
const subsetOf = (path: string) =>
  posix
    .dirname(path)
    .split('/')
    .filter((name) => !/^(\.|data)$/.test(name) && !isTraining(name) && !isHeldOut(name))
    .join('/')

/**
 * Chooses the data files of one subset and split, and throws if the choice is ambiguous. `part` is the user's
 * `subset/split`, if any.
 */
export function chooseDatasetFiles(listed: HubFile[], name: string, part: string | undefined): HubFile[] {
  const all = listed.map(({ path }) => path).filter(isDataFile)
  const parts = part?.toLowerCase().split('/') ?? []
  const matchesPart = (path: string) =>
    parts.every(
      (wanted) =>
        path.toLowerCase().split('/').includes(wanted) ||
        `-${wordsOf(posix.basename(path)).join('-')}-`.includes(`-${wordsOf(wanted).join('-')}-`),
    )
  const { chosen } = chooseAmong(all.filter(matchesPart))
  if (chosen.length === 0) {
    const hint =
      all.length > 0
        ? `Its files include ${all.slice(0, 5).join(', ')}.`
        : 'A dataset that is built by a script cannot be read. Choose another.'
    throw new WhetstoneError('not_found', `The dataset ${name} has no data file${part ? ` for "${part}"` : ''}.`, hint)
  }
  const subsets = [...new Set(chosen.map(subsetOf))]
  if (subsets.length > 1 && !subsets.includes('default')) {
    const message = `The dataset ${name} has several subsets: ${subsets
      .slice(0, 20)
      .map((subset) => subset || '(top)')
      .join(', ')}.`
    throw new WhetstoneError('bad_request', message, `Name one, as in hf:${name}:${subsets.find(Boolean)}.`)
  }
  const kept = new Set(subsets.length > 1 ? chosen.filter((path) => subsetOf(path) === 'default') : chosen)
  const splits = [...new Set([...kept].flatMap((path) => SHARD.exec(posix.basename(path))?.[1] ?? []))]
  if (splits.length > 1) {
    const message = `The dataset ${name} has several splits: ${splits.slice(0, 20).join(', ')}.`
    throw new WhetstoneError('bad_request', message, `Name one, as in hf:${name}:${[...parts, splits[0]].join('/')}.`)
  }
  return listed.filter(({ path }) => kept.has(path))
}
