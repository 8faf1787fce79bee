/** The table of metrics that score a set of episodes. The code of each is metrics/episodes/<name>.ts. */

export interface MetricSpec {
  /** The metric's name in the summary of a run. */
  label: string
  /** A share runs from 0 to 1, and is shown as a percentage. A count is shown as a whole number. */
  scale: 'share' | 'number' | 'count'
  /** Hides the metric when it is 0. It suits a failure rate, which is worth showing only when there were failures. */
  hidesZero?: true
}

/** Keyed by the metric's field name in a `Step` and a `Score`. */
const table = {
  /** The mean reward that the environment and any reward model gave. */
  reward: { label: 'reward', scale: 'number' },
  /** How much of its task an episode achieved, on average. */
  success: { label: 'success', scale: 'share' },
  /** The share of turns that were not a well-formed action. */
  invalid: { label: 'invalid actions', scale: 'share' },
  /** The share of episodes that the environment failed to finish. */
  abandoned: { label: 'abandoned', scale: 'share', hidesZero: true },
  /** How many tokens the model wrote in an episode, on average. */
  length: { label: 'length', scale: 'count' },
  /** Under a reward model, the share of replies that were cut off at the token limit. */
  unended: { label: 'cut off', scale: 'share', hidesZero: true },
  /** Under a reward model, the share of a reply's runs of four tokens that it had written before. */
  repetition: { label: 'repetition', scale: 'share', hidesZero: true },
} satisfies Record<string, MetricSpec>

export type MetricName = keyof typeof table
export const metrics: Record<MetricName, MetricSpec> = table
export const metricNames = Object.keys(table) as MetricName[]
