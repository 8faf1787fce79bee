/** Converts stored episodes into rows, for further training or for checking an export. */
import { join } from 'node:path'
import type { ChatRow, PairRow } from '../../contract/dataset'
import { isPromptsOnly } from '../../contract/environments'
import type { EpisodeRecord } from '../../contract/episode-record'
import { WhetstoneError } from '../../contract/errors'
import { methods } from '../../contract/methods'
import type { Run } from '../../contract/run'
import { pairsOf, scored } from '../../rl/common/advantages'
import { asChats, asPair, picturesSeen, trainedTurns } from '../../rl/common/transcripts'
import type { Context } from '../../runtime/context'
import { listGroups, readGroup, readRound } from '../../store/episodes'
import { writePictureList } from '../../tokenization/pictures/list-file'
import { writeTokenFile } from '../../tokenization/token-file'

/**
 * Yields a run's good episodes as SFT or DPO rows. Without `minReward`, SFT takes the best of each group. Held-out
 * episodes are never included, or the next run would train on its own evaluation set.
 */
export function* goodRows(
  { db }: Context,
  { run, recipe }: Run,
  method: 'sft' | 'dpo',
  minReward: number | undefined,
): Generator<ChatRow | PairRow> {
  // A reward model may rank a cut-off reply first. As a row it would teach the model to stop in mid-sentence.
  const isWhole = ({ turns }: EpisodeRecord) => !isPromptsOnly(recipe.environment) || !turns.at(-1)?.cut_off
  for (const id of listGroups(db, { run, held_out: false })) {
    const group = scored(readGroup(db, id)).filter(isWhole)
    const best = Math.max(...group.map(({ reward }) => reward!))
    const isGood = ({ reward, status }: EpisodeRecord) =>
      status === 'finished' && (minReward === undefined ? reward === best && best > 0 : reward! >= minReward)
    if (methods[method].data === 'chat') yield* group.filter(isGood).flatMap(asChats)
    else {
      const pairs = pairsOf(group, recipe.min_reward_gap, recipe.pairs_per_task)
      yield* pairs.flatMap(
        ([better, worse]) => (better.reward! >= (minReward ?? -Infinity) && asPair(better, worse)) || [],
      )
    }
  }
}

/**
 * Writes the token file that an agent's export is checked on. Tasks have no reference replies, so it uses the agent's
 * own: the held-out episodes of `step`, or else the latest training episodes.
 */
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
  await writePictureList(tokens, picturesSeen(groups.flat()))
  return { recipe: { ...recipe, method: 'sft' as const }, tokens, held_out: scoring.length > 0 }
}
