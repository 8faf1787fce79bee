/** What is being compared, and what has been judged. It outlives the screen. */
import type { Contender, Replies } from '@contract/comparison'
import type { Message } from '@contract/dataset'
import type { z } from 'zod'
import { call } from '../../api/connection'
import { Store } from '../../api/store'
import { Task } from '../../api/task'

export type Named = Contender & { name: string }

export interface Answers {
  contenders: Named[]
  prompts: Message[][]
  replies: z.infer<typeof Replies>
}

export interface Judging {
  /** Two contenders, by their places. The win rate is the first's. */
  pair: [number, number]
  /** The prompts whose two replies differ, and whether each shows the first contender on the right. */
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
/** Replies to the held-out prompts stay hidden until they are asked for, since judging has to be blind. */
export const revealed = new Store(false)

export function changeSetup(change: Partial<ReturnType<typeof setup.get>>): void {
  setup.set({ ...setup.get(), ...change })
}

/** `asked` is one prompt, or some of those that a run held out. */
export function answer(contenders: Named[], asked: string | { run: string; count: number }): void {
  judging.set(null)
  revealed.set(typeof asked === 'string')
  answering.start(async (work) => {
    const prompts =
      typeof asked === 'string'
        ? [[{ role: 'user' as const, content: asked }]]
        : (await call('comparisons.prompts', asked)).prompts.slice(0, asked.count)
    return { contenders, prompts, ...(await call('comparisons.answer', { contenders, prompts }, work)) }
  })
}

export function startJudging({ prompts, replies }: Answers, pair: Judging['pair']): void {
  const rounds = prompts
    .map((_, prompt) => ({ prompt, swapped: Math.random() < 0.5 }))
    .filter(({ prompt }) => replies[pair[0]]![prompt]!.text !== replies[pair[1]]![prompt]!.text)
  judging.set({ pair, rounds, verdicts: [], ended: rounds.length === 0 })
}

/** Each round that was not a tie, with the contenders that won and lost it. */
export function decided({ pair, rounds, verdicts }: Judging) {
  return verdicts.flatMap((verdict, index) => {
    const { prompt, swapped } = rounds[index]!
    const [winner, loser] = (verdict === 'left') !== swapped ? pair : [pair[1], pair[0]]
    return verdict === 'tie' ? [] : { prompt, winner, loser }
  })
}
