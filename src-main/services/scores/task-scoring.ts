/**
 * Scores a model on a task's examples: it gets the replies, and measures them. The metrics are slow to load, so a host
 * imports this file, and those that import it, only when it has something to score.
 */
import { join } from 'node:path'
import { z } from 'zod'
import type { Message } from '../../contract/dataset'
import { isRawText } from '../../contract/methods'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import { metricNameOf } from '../../contract/scoring-recipe'
import { Prediction, type Prompt, type TaskExample, type TaskSpec } from '../../contract/task'
import { type AnsweredRow, meanOfRows } from '../../metrics/task/metric'
import { isBuiltInMetric } from '../../metrics/task/registry'
import { measure, type Measurements } from '../../metrics/task/score'
import type { Context } from '../../runtime/context'
import { hashOf } from '../../runtime/file-hashes'
import type { Target } from '../targets'
import { mapInOrder } from '../tasks/in-order'
import { hasPictures, withEncoder } from '../tasks/picture-prompts'
import { type Outcome, Predictor } from '../tasks/predictor'
import { type JudgeSettings, openOutsideMetric } from './outside-metrics'
import { buildList } from './resumable'

/** What a model is scored on, and by. Every model that is compared takes the same test. */
export interface TaskTest extends Partial<JudgeSettings> {
  task: TaskSpec
  examples: TaskExample[]
  /** Each is a built-in name, `judge`, or a module's path. */
  metrics: string[]
  threads?: number | undefined
  log?: string | undefined
}

/** One model's turn at a test. */
export interface Turn extends CallContext<Progress> {
  /** The model's name in the progress that is reported, such as "the trained model". */
  subject: string
  /** The start of the paths of the files that keep its replies and marks, so that an interrupted turn can go on. */
  kept?: { folder: string; name: string }
  /** Is told when a judge or a module fails, whose metric is then left out. Without it, the failure is thrown. */
  onFailure?: (entry: string, error: unknown, subject: string) => void
}

export interface Scored {
  outcomes: Outcome[]
  rows: AnsweredRow[]
  measurements: Measurements
}

const StoredOutcome = z.union([Prediction, z.object({ refused: z.string() })])
/** Stands for the reply to a prompt that the model could not be given. */
const NO_REPLY: Message = { role: 'assistant', content: '' }

const keptFile = ({ kept }: Turn, part: string) => kept && join(kept.folder, `${kept.name}.${part}.jsonl`)

/** Gets a target's reply to each example. `rewrite` changes each prompt first. */
export function askForReplies(
  context: Context,
  target: Target,
  { task, examples, threads, log }: TaskTest,
  turn: Turn,
  rewrite: (prompt: Prompt) => Prompt = (prompt) => prompt,
): Promise<Outcome[]> {
  const total = examples.length
  return buildList<Outcome>({
    path: keptFile(turn, 'replies'),
    schema: StoredOutcome,
    length: total,
    onProgress: (done) => turn.report({ label: `Scoring ${turn.subject}`, done, total, unit: 'rows' }),
    async *make(first) {
      turn.signal.throwIfAborted()
      const call = { signal: turn.signal, report: turn.report, raw: isRawText(target.run?.recipe.method) }
      const able = examples.some(hasPictures) ? await withEncoder(context, target, call) : target
      await using predictor = await Predictor.open(context, able, { task, threads, log })
      yield* predictor.predict(examples.slice(first).map(rewrite), turn.signal)
    },
  })
}

/** Gets the mark that a judge or a module gives to each reply. */
async function askForMarks(context: Context, entry: string, test: TaskTest, rows: AnsweredRow[], turn: Turn) {
  const total = rows.length
  // A module may be edited while its run is paused. Its earlier marks are then not used.
  const part = entry === 'judge' ? entry : `module-${(await hashOf(entry))?.slice(0, 16)}`
  const label = `Marking the replies of ${turn.subject} (${metricNameOf(entry)})`
  return buildList({
    path: keptFile(turn, part),
    schema: z.number().min(0).max(1),
    length: total,
    onProgress: (done) => turn.report({ label, done, total, unit: 'rows' }),
    async *make(first) {
      await using metric = await openOutsideMetric(context, entry, test, turn.signal)
      const mark = (index: number) => metric.measure(test.examples[index]!, rows[index]!.reply)
      yield* mapInOrder([...rows.keys()].slice(first), metric.window, mark, turn.signal)
    },
  })
}

/** Measures replies by each of the test's metrics, in the test's order. */
export async function measureReplies(
  context: Context,
  test: TaskTest,
  outcomes: Outcome[],
  turn: Turn,
): Promise<Scored> {
  const rows = outcomes.map((outcome, index) => ({
    answer: test.examples[index]!.answer,
    reply: 'refused' in outcome ? NO_REPLY : outcome.reply,
  }))
  const measurements: Measurements = {}
  for (const entry of test.metrics) {
    if (isBuiltInMetric(entry)) {
      Object.assign(measurements, measure([entry], rows, test.task))
      continue
    }
    try {
      measurements[metricNameOf(entry)] = meanOfRows(await askForMarks(context, entry, test, rows, turn))
    } catch (error) {
      turn.signal.throwIfAborted()
      if (!turn.onFailure) throw error
      turn.onFailure(entry, error, turn.subject)
    }
  }
  return { outcomes, rows, measurements }
}

export async function scoreExamples(context: Context, target: Target, test: TaskTest, turn: Turn): Promise<Scored> {
  return measureReplies(context, test, await askForReplies(context, target, test, turn), turn)
}
