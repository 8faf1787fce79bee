/** The Compare page's state: the contenders, their replies and the user's votes. It survives navigation. */
import type { Contender, Replies } from '@contract/comparison'
import type { Message } from '@contract/dataset'
import type { z } from 'zod'
import { call } from '../../api/connection'
import { Store } from '../../api/store'
import { Task } from '../../api/task'

export type NamedContender = Contender & { name: string }

export interface Answers {
  contenders: NamedContender[]
  prompts: Message[][]
  replies: z.infer<typeof Replies>
}

export interface Judging {
  /** The indices of two contenders. The win rate is that of the first over the second. */
  pair: [number, number]
  /** One round per prompt whose two replies differ. `swapped` puts the first contender on the right. */
  rounds: { prompt: number; swapped: boolean }[]
  verdicts: ('left' | 'tie' | 'right')[]
  ended: boolean
}

export const setup = new Store({
  /** A model's id. */
  model: '',
  runs: [] as string[],
  adapters: [] as string[],
  system: '',
})
export const answering = new Task<Answers>()
export const judging = new Store<Judging | null>(null)
/** Whether the replies are visible. Those to held-out prompts start hidden, so that they can be judged blind. */
export const revealed = new Store(false)

export function changeSetup(change: Partial<ReturnType<typeof setup.get>>): void {
  setup.set({ ...setup.get(), ...change })
}

/** Generates every contender's replies. `asked` is one typed prompt, or selects `count` of a run's held-out ones. */
export function requestReplies(contenders: NamedContender[], asked: string | { run: string; count: number }): void {
  judging.set(null)
  revealed.set(typeof asked === 'string')
  answering.start(async (options) => {
    const prompts =
      typeof asked === 'string'
        ? [[{ role: 'user' as const, content: asked }]]
        : (await call('comparisons.prompts', asked)).prompts.slice(0, asked.count)
    return { contenders, prompts, ...(await call('comparisons.answer', { contenders, prompts }, options)) }
  })
}

export function startJudging({ prompts, replies }: Answers, pair: Judging['pair']): void {
  const rounds = prompts
    .map((_, prompt) => ({ prompt, swapped: Math.random() < 0.5 }))
    .filter(({ prompt }) => replies[pair[0]]![prompt]!.text !== replies[pair[1]]![prompt]!.text)
  judging.set({ pair, rounds, verdicts: [], ended: rounds.length === 0 })
}

/** Returns the rounds that were not ties, each with the indices of its winner and loser. */
export function decidedRounds({ pair, rounds, verdicts }: Judging) {
  return verdicts.flatMap((verdict, index) => {
    const { prompt, swapped } = rounds[index]!
    const [winner, loser] = (verdict === 'left') !== swapped ? pair : [pair[1], pair[0]]
    return verdict === 'tie' ? [] : { prompt, winner, loser }
  })
}
