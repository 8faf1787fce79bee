import type { ChatDelta } from '@contract/chat'
import type { Message } from '@contract/dataset'
import { type Failure, toFailure } from '@contract/errors'
import { isRawText } from '@contract/methods'
import type { Picture } from '@contract/picture'
import type { Run } from '@contract/run'
import { traitsOf } from '@contract/run-kinds'
import { systemPromptOf } from '@contract/system-prompt'
import { call } from '../../api/connection'
import { Store } from '../../api/store'

export type Side = 'tuned' | 'original'

export interface Answer {
  text: string
  /** A reply is `truncated` if the user stopped it, it reached the length limit, or it failed. */
  state: 'waiting' | 'writing' | 'complete' | 'truncated'
  failure?: Failure
  /** The tool calls that the model made for this reply, and their results. */
  exchanges?: Message[] | undefined
}

export type Turn = { prompt: string; pictures?: Picture[] } & Partial<Record<Side, Answer>>

export interface ChatSettings {
  compare: boolean
  /**
   * Whether the model may call the run's tools, if it has any. Ignored while `compare` is on, because the original
   * model would then make real tool calls too.
   */
  tools: boolean
  system: string
  temperature: number
}

export const userMessage = (content: string, pictures: Picture[] = []): Message => ({
  role: 'user',
  content,
  ...(pictures.length > 0 && { pictures }),
})

/**
 * Builds the messages to send for the last turn. Each side sees its own earlier answers, or the fine-tuned model's
 * where it gave none. Earlier turns with no answer and no call are skipped.
 */
export function history(turns: Turn[], side: Side, system: string): Message[] {
  const messages: Message[] = system.trim() ? [{ role: 'system', content: system }] : []
  for (const turn of turns.slice(0, -1)) {
    const content = turn[side]?.text || turn.tuned?.text || ''
    const exchanges = turn[side]?.exchanges ?? []
    if (content || exchanges.length > 0)
      messages.push(userMessage(turn.prompt, turn.pictures), ...exchanges, { role: 'assistant', content })
  }
  const { prompt, pictures } = turns.at(-1)!
  return [...messages, userMessage(prompt, pictures)]
}

export const hasTools = ({ recipe }: Run) => traitsOf(recipe).hasEpisodes && recipe.environment === 'mcp'

/** A chat with a run's fine-tuned model and, optionally, the original model beside it. It survives navigation. */
export class Conversation extends Store<{ turns: Turn[]; busy: boolean } & ChatSettings> {
  private controller = new AbortController()

  /** `target` is a run's id, or `RUN@STEP` for one of its checkpoints. */
  constructor(private readonly target: string) {
    super({ turns: [], busy: false, compare: false, tools: true, system: '', temperature: 0.7 })
  }

  change(change: Partial<ReturnType<Conversation['get']>>): void {
    this.set({ ...this.get(), ...change })
  }

  send(run: Run, prompt: string, pictures: Picture[] = []): void {
    this.change({ turns: [...this.get().turns, { prompt, pictures }] })
    void this.answer(run, this.get().compare ? ['tuned', 'original'] : ['tuned'])
  }

  /** Turns comparison on or off. Turning it on also sends the latest prompt to the original model. */
  compare(run: Run, compare: boolean): void {
    this.change({ compare })
    const last = this.get().turns.at(-1)
    if (compare && last && !last.original) void this.answer(run, ['original'])
  }

  stop(): void {
    this.controller.abort()
  }

  /** Generates replies to the last turn, one side at a time, because the two models would compete for CPU cores. */
  async answer(run: Run, sides: Side[]): Promise<void> {
    const { signal } = (this.controller = new AbortController())
    this.change({ busy: true })
    for (const side of sides) this.show(side, { text: '', state: 'waiting' })
    for (const side of sides) {
      const { turns, temperature, compare } = this.get()
      // The original gets the run's instructions too, or training would be credited with what they do.
      const system = this.get().system.trim() ? this.get().system : (systemPromptOf(run) ?? '')
      const tools = this.get().tools && !compare && hasTools(run)
      const target = side === 'tuned' ? this.target : run.model_id
      let text = ''
      let exchanges: Message[] = []
      const onUpdate = (delta: ChatDelta) => {
        text += delta.text
        if (delta.exchange) exchanges = [...exchanges, delta.exchange]
        this.show(side, { text, exchanges, state: delta.exchange ? 'waiting' : 'writing' })
      }
      try {
        // A model trained on raw text has not learnt to chat, so send only the latest prompt, as text to continue.
        const raw = isRawText(run.recipe.method)
        const messages = raw ? history(turns.slice(-1), side, '') : history(turns, side, system)
        const request = { target, messages, temperature, raw, tools, question_from: run.run }
        const reply = await call('chat.reply', request, { signal, onUpdate })
        this.show(side, { text: reply.text, exchanges, state: reply.stopped ? 'complete' : 'truncated' })
      } catch (error) {
        this.show(side, { text, exchanges, state: 'truncated', failure: signal.aborted ? undefined : toFailure(error) })
      }
    }
    this.change({ busy: false })
  }

  private show(side: Side, answer: Answer): void {
    const { turns } = this.get()
    this.change({ turns: turns.with(-1, { ...turns.at(-1)!, [side]: answer }) })
  }
}
