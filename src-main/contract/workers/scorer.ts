import { z } from 'zod'
import { Message, PairRow } from '../dataset'
import type { CallMap } from '../protocol'
import { TemplateSettings } from '../template-settings'
import { Engine } from './trainer'

/** A prompt and the reply to score. An agent's reply may have several turns, with its tools' results among them. */
export const Exchange = PairRow.pick({ prompt: true, tools: true }).extend({ reply: z.array(Message) })
export type Exchange = z.infer<typeof Exchange>

/**
 * A reply's raw score, or a sentence that says why it has none. A reply that is `truncated` is longer than the limit,
 * and was scored at the last token that fits.
 */
export const ReplyScore = z.union([
  z.object({ score: z.number(), truncated: z.boolean() }),
  z.object({ refused: z.string() }),
])
export type ReplyScore = z.infer<typeof ReplyScore>

/** A reward run's files, and how it laid out its conversations. */
export const RewardSource = TemplateSettings.extend({
  engine: Engine,
  adapter: z.string(),
  /** The system prompt for a conversation that has none. */
  system: z.string().optional(),
  max_length: z.int(),
})
export type RewardSource = z.infer<typeof RewardSource>

/** The calls of the worker that scores replies. It serves one reward model. */
export const scorerCalls = {
  open: { input: RewardSource, output: z.object({}) },
  /** Returns the scores in the order of the rows, which it packs into batches. Calls that overlap take turns. */
  score: { input: z.object({ rows: z.array(Exchange) }), output: z.object({ scores: z.array(ReplyScore) }) },
} satisfies CallMap
