import type { Message } from '@contract/dataset'
import { type Failure, toFailure } from '@contract/errors'
import { isRawText } from '@contract/methods'
import type { Run } from '@contract/run'
import { traitsOf } from '@contract/run-kinds'
import { call } from '../../api/connection'
import { Store } from '../../api/store'

export type Side = 'tuned' | 'original'

export interface Answer {
  text: string
  /** `cut` is a reply that was stopped, or that reached the limit of length. */
  state: 'waiting' | 'writing' | 'whole' | 'cut'
  failure?: Failure
  /** The calls that it made, and their results. */
  exchanges?: Message[] | undefined
}

export type Turn = { prompt: string } & Partial<Record<Side, Answer>>

export interface ChatSettings {
  compare: boolean
  /** For a run that has any. Never with `compare`, or the untrained model would act on the tools as well. */
  tools: boolean
  system: string
  temperature: number
}

/** Each side sees its own earlier answers, or the other's where it gave none. A turn with no answer is skipped. */
export function history(turns: Turn[], side: Side, system: string): Message[] {
  const messages: Message[] = system.trim() ? [{ role: 'system', content: system }] : []
  for (const turn of turns.slice(0, -1)) {
    const content = turn[side]?.text || turn.tuned?.text
    if (content)
      messages.push({ role: 'user', content: turn.prompt }, ...(turn[side]?.exchanges ?? []), {
        role: 'assistant',
        content,
      })
  }
  return [...messages, { role: 'user', content: turns.at(-1)!.prompt }]
}

export const hasTools = ({ recipe }: Run) => traitsOf(recipe).hasEpisodes && recipe.environment === 'mcp'

/** A chat with a run's result and, beside it, with the model as it was before. It outlives the screen. */
export class Conversation extends Store<{ turns: Turn[]; busy: boolean } & ChatSettings> {
  private controller = new AbortController()

  /** `target` is a run, or `RUN@STEP`. */
  constructor(private readonly target: string) {
    super({ turns: [], busy: false, compare: false, tools: true, system: '', temperature: 0.7 })
  }

  change(change: Partial<ReturnType<Conversation['get']>>): void {
    this.set({ ...this.get(), ...change })
  }

  send(run: Run, prompt: string): void {
    this.change({ turns: [...this.get().turns, { prompt }] })
    void this.answer(run, this.get().compare ? ['tuned', 'original'] : ['tuned'])
  }

  /** Switching it on also puts the latest prompt to the original model. */
  compare(run: Run, compare: boolean): void {
    this.change({ compare })
    const last = this.get().turns.at(-1)
    if (compare && last && !last.original) void this.answer(run, ['original'])
  }

  stop(): void {
    this.controller.abort()
  }

  /** One side after the other, since the two would only take cores from each other. */
  async answer(run: Run, sides: Side[]): Promise<void> {
    const { signal } = (this.controller = new AbortController())
    this.change({ busy: true })
    for (const side of sides) this.show(side, { text: '', state: 'waiting' })
    for (const side of sides) {
      const { turns, system, temperature, compare } = this.get()
      const tools = this.get().tools && !compare && hasTools(run)
      const target = side === 'tuned' ? this.target : run.model_id
      let text = ''
      const onUpdate = (delta: { text: string }) => this.show(side, { text: (text += delta.text), state: 'writing' })
      try {
        // A text run is not taught to converse, so each prompt is an opening for it to go on from.
        const raw = isRawText(run.recipe.method)
        const messages = raw ? history(turns.slice(-1), side, '') : history(turns, side, system)
        const reply = await call('chat.reply', { target, messages, temperature, raw, tools }, { signal, onUpdate })
        this.show(side, { text: reply.text, exchanges: reply.exchanges, state: reply.stopped ? 'whole' : 'cut' })
      } catch (error) {
        this.show(side, { text, state: 'cut', failure: signal.aborted ? undefined : toFailure(error) })
      }
    }
    this.change({ busy: false })
  }

  private show(side: Side, answer: Answer): void {
    const { turns } = this.get()
    this.change({ turns: turns.with(-1, { ...turns.at(-1)!, [side]: answer }) })
  }
}
