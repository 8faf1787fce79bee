/** What a model makes of each row of a file: a reply to its prompt or, from a reward model, a score for its reply. */
import { isRewardModel } from '../../contract/methods'
import type { Prompt } from '../../contract/task'
import type { Exchange } from '../../contract/workers/scorer'
import { textOf } from '../../metrics/task/text'
import type { Context } from '../../runtime/context'
import type { Target } from '../targets'
import { Predictor, type PredictorOptions } from '../tasks/predictor'
import { rewardSourceOf } from '../tasks/reward-source'
import type { Entry } from './journal'

/** Replies are scored this many at a time, which is enough to fill micro-batches well. */
const SCORED_TOGETHER = 32

interface Rows {
  prompts: AsyncIterable<Prompt>
  signal: AbortSignal
  /** Called once the model has been loaded. */
  onReady: () => void
}

async function* replies(
  context: Context,
  target: Target,
  options: PredictorOptions,
  rows: Rows,
): AsyncGenerator<Entry> {
  await using predictor = await Predictor.open(context, target, options)
  rows.onReady()
  for await (const outcome of predictor.predict(rows.prompts, rows.signal)) {
    if ('refused' in outcome) yield outcome
    else yield { text: textOf(outcome.reply), confidence: outcome.confidence, ended: outcome.ended }
  }
}

async function* scores(context: Context, target: Target, { prompts, signal, onReady }: Rows): AsyncGenerator<Entry> {
  await using scorer = context.supervisor.start('scorer')
  await scorer.call('open', await rewardSourceOf(context, target), { signal })
  onReady()
  const waiting: Exchange[] = []
  const scoreWaiting = async () => (await scorer.call('score', { rows: waiting.splice(0) }, { signal })).scores
  for await (const { messages, tools } of prompts) {
    waiting.push({ prompt: messages.slice(0, -1), reply: messages.slice(-1), tools })
    if (waiting.length === SCORED_TOGETHER) yield* await scoreWaiting()
  }
  yield* await scoreWaiting()
}

/** Loads the model in a worker, and yields an entry for each prompt, in order. */
export function entriesFor(context: Context, target: Target, options: PredictorOptions, rows: Rows) {
  return isRewardModel(target.run?.recipe.method)
    ? scores(context, target, rows)
    : replies(context, target, options, rows)
}
