/** What a person wants a model to do, as found from the answers in their data, and the replies that it then gives. */
import { z } from 'zod'
import { JsonSchema } from './agent'
import { CopiedFields } from './copied-fields'
import { ChatRow, type FoundTask, Message, Place } from './dataset'
import { LabelCount, TaskKind } from './task-kind'
import type { TaskMetricName } from './task-metrics'

export { TaskKind }

/** For each kind of task, its name on screen and its default metrics. The first metric is the headline. */
export const taskKinds: Record<TaskKind, { label: string; metrics: [TaskMetricName, ...TaskMetricName[]] }> = {
  labels: { label: 'labels', metrics: ['accuracy', 'macro_f1'] },
  json: { label: 'JSON', metrics: ['json_exact', 'json_f1', 'json_valid'] },
  number: { label: 'numbers', metrics: ['number'] },
  short: { label: 'short answers', metrics: ['exact', 'token_f1'] },
  text: { label: 'free text', metrics: ['rouge_l', 'chrf'] },
  tool_calls: { label: 'tool calls', metrics: ['tool_call'] },
}

/** Says what was found in a file, as in `77 labels in the column "category"`. */
export function describeFoundTask({ kind, column, labels }: FoundTask): string {
  const where = column === undefined ? '' : /^\d+$/.test(column) ? ` in column ${column}` : ` in the column "${column}"`
  if (labels) return `${labels.length.toLocaleString('en')} labels${where}`
  return `The answers${where} are scored as ${taskKinds[kind].label}`
}

const Names = z.array(z.string())

/** A conversation that awaits its reply. */
export const Prompt = ChatRow
export type Prompt = z.infer<typeof Prompt>

/** A prompt with its right answer, and the place of the row that it came from. */
export const TaskExample = Prompt.extend({ answer: Message, place: Place })
export type TaskExample = z.infer<typeof TaskExample>

/**
 * The columns that each field was read from, by their headers, in the order in which they were joined. The columns of a
 * table with no header are named by their numbers.
 */
export const TaskColumns = z
  .object({ system: Names, history: Names, options: Names, answer: Names, image: Names })
  .partial()
  .extend({ prompt: Names })
export type TaskColumns = z.infer<typeof TaskColumns>

/** The content of a run's `task.json`. All of it comes from the training rows, and none from the held-out ones. */
export const TaskSpec = z.object({
  version: z.literal(1),
  kind: TaskKind,
  /** For labels: each label and its number of rows, commonest first. */
  labels: z.array(LabelCount).optional(),
  /** For JSON: the schema that replies are held to, given or inferred. Without one, replies are not constrained. */
  schema: JsonSchema.optional(),
  /** For JSON with a schema: the strings that replies must copy from their prompts, as the training rows did. */
  copied: CopiedFields.optional(),
  /** A reply is cut off after this many tokens. It leaves room for the longest answers. */
  max_tokens: z.int().min(1),
  /** The commonest answer, and a few varied rows to put in a prompt. The baselines use them. */
  commonest: Message,
  shots: z.array(TaskExample),
  /** Left out when the data has one message in each row. */
  columns: TaskColumns.optional(),
})
export type TaskSpec = z.infer<typeof TaskSpec>

/** A model's reply to one prompt. */
export const Prediction = z.object({
  /** The reply, with its tool calls parsed. */
  reply: Message,
  /** False when the reply was cut off at the token limit. */
  ended: z.boolean(),
  /**
   * For a label: its log-probability among the labels, followed by those of its rivals. Unlikely rivals that begin
   * alike may share one entry. The probabilities sum to 1.
   */
  log_probabilities: z.array(z.number()).optional(),
  /** From 0 to 1. For a label it is calibrated. For any other reply it is the probability of the whole reply. */
  confidence: z.number(),
})
export type Prediction = z.infer<typeof Prediction>
