import { z } from 'zod'
import { ChatReply } from './chat'
import { TaskKind } from './task'
import { Difference, TaskScores } from './task-metrics'

/**
 * One of the set-ups being compared. `target` is a run, `RUN@STEP` or a model. `adapter` is the path of an adapter
 * trained outside Whetstone, and `system` is a system prompt. `default_system` is one that is given only when there is
 * no other, as a run's own is. With it, a base model is asked exactly what its fine-tune is asked.
 */
export const Contender = z.object({
  target: z.string(),
  adapter: z.string().optional(),
  system: z.string().optional(),
  default_system: z.string().optional(),
})
export type Contender = z.infer<typeof Contender>

export const MAX_CONTENDERS = 8
export const MAX_PROMPTS = 100

/** For each contender, its reply to each prompt. */
export const Replies = z.array(z.array(ChatReply))

export const ContenderScores = TaskScores.extend({
  /** How far it is ahead of each contender in the headline metric, on the same rows. */
  leads: z.array(Difference),
  /** What qualifies its score, such as that it may have trained on these rows. */
  notes: z.array(z.string()),
  /** Its own score on each prompt that is shown, in the first metric that has one for a single row. */
  row_scores: z.array(z.number()),
})

/** How the contenders score on a run's task. `rows` may be more than the prompts that are shown. */
export const ComparedScores = z.object({
  kind: TaskKind,
  rows: z.number(),
  headline: z.string(),
  /** The right answer to each prompt that is shown. */
  answers: z.array(z.string()),
  /** One for each contender. */
  scores: z.array(ContenderScores),
})
export type ComparedScores = z.infer<typeof ComparedScores>

/** The contenders' notes, each once. One that does not hold for all of them begins with the names that it is about. */
export function notesOf({ scores }: ComparedScores, names: string[]): string[] {
  return [...new Set(scores.flatMap(({ notes }) => notes))].map((note) => {
    const about = names.filter((_, index) => scores[index]!.notes.includes(note))
    return about.length === names.length ? note : `${about.join(', ')}: ${note}`
  })
}

/** The z-score of a two-sided 95% confidence interval. */
const Z = 1.959964

/** The share of prompts won, counting a tie as half a win, with its 95% Wilson score interval. */
export function winRate(wins: number, ties: number, losses: number): { rate: number; low: number; high: number } {
  const count = wins + ties + losses
  if (count === 0) return { rate: 0.5, low: 0, high: 1 }
  const rate = (wins + ties / 2) / count
  const centre = count * rate + Z ** 2 / 2
  const halfWidth = Z * Math.sqrt(count * rate * (1 - rate) + Z ** 2 / 4)
  const bound = (edge: number) => Math.min(1, Math.max(0, edge / (count + Z ** 2)))
  return { rate, low: bound(centre - halfWidth), high: bound(centre + halfWidth) }
}
