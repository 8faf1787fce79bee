/** The table of metrics that score a set of episodes. The code of each is metrics/episodes/<name>.ts. */

export interface MetricSpec {
  /** Its name in the summary of a run. */
  label: string
  /** A share runs from 0 to 1, and is shown as a percentage. */
  scale: 'share' | 'number'
  /** Set for a rate of failures, which is worth showing only when there were some. */
  hidesZero?: true
}

/** By the metric's key in steps and held-out scores. */
const table = {
  /** The mean reward that the environment gave. */
  reward: { label: 'reward', scale: 'number' },
  /** How much of its task an episode achieved, on average. */
  success: { label: 'success', scale: 'share' },
  /** The share of turns that were not a well-formed action. */
  invalid: { label: 'invalid actions', scale: 'share' },
  /** The share of episodes that the environment failed to finish. */
  abandoned: { label: 'abandoned', scale: 'share', hidesZero: true },
} satisfies Record<string, MetricSpec>

export type MetricName = keyof typeof table
export const metrics: Record<MetricName, MetricSpec> = table
export const metricNames = Object.keys(table) as MetricName[]
