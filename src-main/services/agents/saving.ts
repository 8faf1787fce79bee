/** Episodes as rows to train on, or to check an export with. */
import { createWriteStream, existsSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { pairsOf, scored } from '../../agents/lessons'
import { asChats, asPair, type EpisodeRecord, trainedTurns } from '../../agents/records'
import { WhetstoneError } from '../../contract/errors'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { Run } from '../../contract/run'
import { writeTokenFile } from '../../datasets/token-file'
import { writeAtomically } from '../../formats/atomic'
import { listGroups, readGroup, readRound } from '../../store/episodes'
import type { Context } from '../context'
import { datasetHandlers } from '../datasets/handlers'
import { scratchFolder } from '../home'

/** Writes each different row once: to `out`, or else as a dataset called `name`. */
export async function writeRows(
  context: Context,
  rows: Iterable<object>,
  { name, out, ifNone }: { name: string; out: string | undefined; ifNone: [string, string] },
  call: CallContext<Progress>,
) {
  const lines = new Set<string>()
  for (const row of rows) lines.add(`${JSON.stringify(row)}\n`)
  if (lines.size === 0) throw new WhetstoneError('no_usable_rows', ...ifNone)
  await using scratch = await scratchFolder(context.home)
  const path = resolve(out ?? join(scratch.path, `${name.replace(/[^\p{L}\p{N}]+/gu, '-').slice(0, 80)}.jsonl`))
  if (existsSync(path)) throw new WhetstoneError('already_exists', `${path} already exists.`, 'Choose another name.')
  await writeAtomically(path, (temporary) => pipeline(lines, createWriteStream(temporary)))
  if (out !== undefined) return { path, rows: lines.size, dataset: null }
  const { dataset } = await datasetHandlers(context)['datasets.add']({ path, name }, call)
  return { path: dataset.path, rows: lines.size, dataset }
}

/** Held-out episodes are never saved, or the next stage would train on what it is scored by. */
export function* goodRows(
  { db }: Context,
  { run, recipe }: Run,
  method: 'sft' | 'dpo',
  least: number | undefined,
): Generator<object> {
  for (const id of listGroups(db, { run, held_out: false })) {
    const group = scored(readGroup(db, id))
    const best = Math.max(...group.map(({ reward }) => reward!))
    const isGood = ({ reward, status }: EpisodeRecord) =>
      status === 'finished' && (least === undefined ? reward === best && best > 0 : reward! >= least)
    if (method === 'sft') yield* group.filter(isGood).flatMap(asChats)
    else {
      const pairs = pairsOf(group, recipe.min_reward_gap, recipe.pairs_per_task)
      yield* pairs.flatMap(([better, worse]) => (better.reward! >= (least ?? -Infinity) && asPair(better, worse)) || [])
    }
  }
}

/** An agent has no right answers, so its export is checked on its own latest replies. */
export async function episodesToCheck({ db }: Context, { run, recipe }: Run, step: number, folder: string) {
  const scoring = readRound(db, { run, held_out: true, round: step })
  const groups =
    scoring.length > 0
      ? scoring
      : listGroups(db, { run, held_out: false })
          .slice(-8)
          .map((id) => readGroup(db, id))
  const examples = groups
    .flat()
    .flatMap(trainedTurns)
    .map(({ prompt, tokens }) => ({
      tokens: Int32Array.from([...prompt, ...tokens]),
      trained: new Uint8Array(prompt.length + tokens.length).fill(1, prompt.length),
    }))
  if (examples.length === 0)
    throw new WhetstoneError('no_usable_rows', `The run ${run} has no episode to check an export on.`, 'Train again.')
  const tokens = join(folder, 'episodes.tokens')
  await writeTokenFile(tokens, examples)
  return { recipe: { ...recipe, method: 'sft' as const }, tokens, held_out: scoring.length > 0 }
}
