/** The Compare page's state: the contenders, their replies and the user's choices. It survives a reload. */
import { ComparedScores, Contender, Replies } from '@contract/comparison'
import { Message } from '@contract/dataset'
import { isScoredOnTask, type Run } from '@contract/run'
import { z } from 'zod'
import { call } from '../../api/connection'
import { SavedStore } from '../../api/saved-store'
import { Task, type TaskOptions } from '../../api/task'

const Setup = z.object({
  /** A model's id. */
  model: z.string().default(''),
  /** In the order in which they were ticked. */
  runs: z.array(z.string()).default([]),
  adapters: z.array(z.string()).default([]),
  system: z.string().default(''),
})
export type Setup = z.infer<typeof Setup>

const NamedContender = Contender.extend({ name: z.string() })
export type NamedContender = z.infer<typeof NamedContender>

const Judging = z.object({
  /** The indices of two contenders. The win rate is that of the first over the second. */
  pair: z.tuple([z.int(), z.int()]),
  /** One round per prompt whose two replies differ. `swapped` puts the first contender on the right. */
  rounds: z.array(z.object({ prompt: z.int(), swapped: z.boolean() })),
  verdicts: z.array(z.enum(['left', 'tie', 'right'])),
  ended: z.boolean(),
})
export type Judging = z.infer<typeof Judging>

const Comparison = z.object({
  asked_at: z.string(),
  contenders: z.array(NamedContender),
  prompts: z.array(z.array(Message)),
  replies: Replies,
  /** Present when the prompts are the held-out rows of a run with a task. */
  task: ComparedScores.optional(),
  /** Whether the replies are visible. Those to held-out prompts start hidden, so that they can be judged blind. */
  revealed: z.boolean(),
  /** One for each pair that has been judged. The first is the one on screen. */
  judgings: z.array(Judging),
})
export type Comparison = z.infer<typeof Comparison>

export const setup = new SavedStore('whetstone.contenders', Setup, Setup.parse({}))
/** The comparison on screen, and after it the earlier ones that were kept. */
export const comparisons = new SavedStore('whetstone.comparisons', z.array(Comparison), [])
export const answering = new Task<Comparison>()

export function changeSetup(change: Partial<Setup>): void {
  setup.set({ ...setup.get(), ...change })
}

export const countChoices = ({ judgings }: Comparison) =>
  judgings.reduce((count, { verdicts }) => count + verdicts.length, 0)

/** Replies to held-out prompts take minutes to write, so the latest few sets are kept even if nobody has judged them. */
const MAX_UNJUDGED = 3

/** Puts a comparison on screen. An earlier one that holds any choices is always kept. */
export function show(comparison: Comparison): void {
  const earlier = comparisons.get().filter((other) => other !== comparison)
  const unjudged = earlier
    .filter((other) => countChoices(other) === 0 && other.prompts.length > 1)
    .slice(0, MAX_UNJUDGED)
  comparisons.set([comparison, ...earlier.filter((other) => countChoices(other) > 0 || unjudged.includes(other))])
}

export function discard({ asked_at }: Comparison): void {
  comparisons.set(comparisons.get().filter((other) => other.asked_at !== asked_at))
}

export function changeShown(change: Partial<Comparison>): void {
  const all = comparisons.get()
  comparisons.set(all.with(0, { ...all[0]!, ...change }))
}

/** One written message, or `count` of a run's held-out prompts. */
type Asked = Message | { run: Run; count: number }

async function answer(contenders: NamedContender[], asked: Asked, options: TaskOptions) {
  if ('run' in asked && isScoredOnTask(asked.run))
    return call('comparisons.score', { contenders, run: asked.run.run, count: asked.count }, options)
  const prompts =
    'role' in asked
      ? [[asked]]
      : (await call('comparisons.prompts', { run: asked.run.run })).prompts.slice(0, asked.count)
  return { prompts, ...(await call('comparisons.answer', { contenders, prompts }, options)) }
}

/** Generates every contender's replies, and scores them if the prompts have right answers. */
export function requestReplies(contenders: NamedContender[], asked: Asked): void {
  answering.start(async (options) => {
    const answered = await answer(contenders, asked, options)
    // Only free text needs a person to judge it. Any other reply is right or wrong, and is shown at once.
    const revealed = 'role' in asked || ('task' in answered && answered.task.kind !== 'text')
    return { asked_at: new Date().toISOString(), contenders, ...answered, revealed, judgings: [] }
  }, show)
}
