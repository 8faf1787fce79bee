import { z } from 'zod'
import { Message } from '../dataset'
import type { CallMap } from '../protocol'

/** What a user's metric is given for one row. `prompt` is the last of `messages`, the conversation before the reply. */
export const MetricInput = z.object({
  prompt: z.string(),
  answer: z.string(),
  reply: z.string(),
  messages: z.array(Message),
})
export type MetricInput = z.infer<typeof MetricInput>

/** How long a user's metric may take to load, and to score one row. */
export const METRIC_SECONDS = 60

/** The calls of the worker that runs a user's own metric. `path` is the metric's module. */
export const metricCalls = {
  measure: { input: z.object({ path: z.string(), row: MetricInput }), output: z.object({ value: z.number() }) },
} satisfies CallMap
