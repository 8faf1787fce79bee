/** The table of metrics that score a model's replies against the right answers. The code of each is in metrics/task/. */
import { z } from 'zod'

export interface TaskMetricSpec {
  /** The metric's name on screen. */
  label: string
  /** What it measures, in plain words. */
  help: string
}

const table = {
  accuracy: {
    label: 'accuracy',
    help: 'The share of rows that got the right label, or of pairs that were ranked rightly.',
  },
  macro_f1: { label: 'macro F1', help: 'The mean F1 of the labels, in which a rare label counts as much as any.' },
  exact: { label: 'exact match', help: 'The share of right replies, apart from case, punctuation and articles.' },
  json_valid: { label: 'valid JSON', help: 'The share of replies that are JSON and fit the schema.' },
  json_exact: { label: 'exact JSON', help: 'The share of replies with every field right and none extra.' },
  json_f1: { label: 'field F1', help: 'How many fields are right, counting missing and extra ones against it.' },
  token_f1: { label: 'word F1', help: 'How many words a reply shares with the answer.' },
  rouge_l: { label: 'ROUGE-L', help: 'How many words a reply shares with the answer, in the same order.' },
  chrf: { label: 'chrF', help: 'How many runs of characters a reply shares with the answer.' },
  number: { label: 'right number', help: "The share of replies whose final number is the answer's." },
  tool_call: { label: 'right call', help: 'The share of replies that call the right tools with the right arguments.' },
  judge: { label: 'judge', help: "Another model's mark for the reply." },
} satisfies Record<string, TaskMetricSpec>

export type TaskMetricName = keyof typeof table
export const taskMetrics: Record<TaskMetricName, TaskMetricSpec> = table
export const TaskMetricName = z.enum(Object.keys(table) as [TaskMetricName, ...TaskMetricName[]])

/** Values from 0 to 1, by metric. A user's own module goes by its file's name, without the extension. */
export const MetricValues = z.record(z.string(), z.number())
export type MetricValues = z.infer<typeof MetricValues>

/** The low and the high end of a 95% interval. */
export const Interval = z.tuple([z.number(), z.number()])
export type Interval = z.infer<typeof Interval>

export const TaskScores = z.object({ metrics: MetricValues, intervals: z.record(z.string(), Interval) })
export type TaskScores = z.infer<typeof TaskScores>

/** One model's score minus another's on the same rows, with the interval of that paired difference. */
export const Difference = z.object({ value: z.number(), interval: Interval })
export type Difference = z.infer<typeof Difference>

/**
 * A simpler way to do the task than training: the model as the run began (`untuned`), that model with the labels or a
 * few training rows in its prompt (`prompted`), or always giving the commonest answer (`commonest`). A reward model's
 * is to prefer the longer reply of each pair (`longer`).
 */
export const Baseline = TaskScores.extend({
  name: z.enum(['untuned', 'prompted', 'commonest', 'longer']),
  /** How far the trained model is ahead of it, by metric. Absent until the trained model has been scored. */
  gain: z.record(z.string(), Difference).optional(),
})
export type Baseline = z.infer<typeof Baseline>

/** A reward model's accuracy on the pairs in which the shorter reply is at least `share` of the longer one's length. */
export const SIMILAR_LENGTH = {
  name: 'similar_length_accuracy',
  share: 0.8,
  label: 'accuracy at similar lengths',
  help: 'The accuracy on the pairs whose two replies are within 20% of each other in length.',
}

/** How well a reward model ranks `scored_rows` pairs. The replies of `similar_length_rows` of them are alike in length. */
export const PairScores = TaskScores.extend({
  scored_rows: z.number(),
  similar_length_rows: z.number(),
  baselines: z.array(Baseline),
})
export type PairScores = z.infer<typeof PairScores>
