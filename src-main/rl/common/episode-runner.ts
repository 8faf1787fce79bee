/** One episode as it is played: the rules of turns, retries and failures. */
import type { Manner, Opening, Outcome } from '../../contract/agent'
import type { Message, TaskRow } from '../../contract/dataset'
import type { EpisodeRecord, TurnRecord } from '../../contract/episode-record'
import { toFailure } from '../../contract/errors'
import type { Recipe } from '../../contract/recipe'
import type { Action, Situation } from '../../contract/workers/sampler'
import { after } from './transcripts'

/** An environment that has been reset for one episode. */
export interface EnvironmentSession {
  opening: Opening
  step(action: string, manner: Manner): Promise<Outcome>
  solution(): Promise<{ action: string; isCall: boolean }[]>
  /** It never throws. */
  close(): Promise<void>
}

/** An episode that is to be played. */
export interface RolloutRequest extends Pick<EpisodeRecord, 'task' | 'round' | 'attempt'> {
  content: TaskRow
  hint: string | undefined
  /** Names its random numbers, so that they do not depend on who plays it, or beside what. */
  draw: string
}

export type Rules = Pick<Recipe, 'max_turns' | 'retries'>

function withHint(messages: Message[], hint: string): Message[] {
  const at = messages.findIndex(({ role }) => role === 'user')
  return messages.with(at, { ...messages.at(at)!, content: `${messages.at(at)!.content}\n\nHint: ${hint}` })
}

export class EpisodeRunner {
  /** Set once it has ended. */
  record: EpisodeRecord | undefined
  private session: EnvironmentSession | undefined
  private messages: Message[] = []
  private turns: TurnRecord[] = []
  private success: number | null = null
  private counts = { actions: 0, retries: 0 }
  private hasRestarted = false

  constructor(
    readonly request: RolloutRequest,
    private readonly rules: Rules,
    private readonly reset: (task: TaskRow) => Promise<EnvironmentSession>,
  ) {}

  start(): Promise<void> {
    this.session = undefined
    this.turns = []
    this.success = null
    this.counts = { actions: 0, retries: 0 }
    return this.guarded(async () => {
      this.session = await this.reset(this.request.content)
      this.messages = this.session.opening.messages
    })
  }

  get situation(): Situation {
    const { messages, request } = this
    const seen =
      request.hint === undefined ? { messages } : { messages: withHint(messages, request.hint), unhinted: messages }
    return { ...this.session!.opening, ...seen, draw: `${request.draw} turn ${this.turns.length}` }
  }

  solution(): ReturnType<EnvironmentSession['solution']> {
    return this.session!.solution()
  }

  /** The sampler could not use the conversation. Outgrowing the context is the agent's doing, unless it had no room at all. */
  refused(reason: string, tooLong: boolean): Promise<void> {
    return tooLong && this.turns.length > 0 ? this.end('truncated') : this.end('abandoned', reason)
  }

  take({ text, ended, call, fault, ...sampled }: Action, policy_version: number): Promise<void> {
    const said: Message = call
      ? { role: 'assistant', content: '', tool_calls: [{ type: 'function', function: call }] }
      : { role: 'assistant', content: text }
    const action = call ? JSON.stringify(call) : text
    const turn: TurnRecord = {
      ...sampled,
      said,
      action,
      policy_version,
      valid: fault === null,
      reward: 0,
      observation: null,
      replaced: null,
    }
    this.turns.push(turn)

    return this.guarded(async () => {
      if (fault !== null && this.counts.retries++ < this.rules.retries) return
      let done = false
      if (fault === null) {
        const outcome = await this.session!.step(action, { ended, isCall: call !== null })
        Object.assign(turn, {
          reward: outcome.reward,
          observation: outcome.observation ?? null,
          replaced: outcome.messages ?? null,
        })
        this.success = outcome.success ?? this.success
        done = outcome.done
      } else Object.assign(turn, { observation: `Error: ${fault}`, reward: this.session!.opening.invalidReward ?? 0 })

      this.messages = after(this.messages, turn)
      this.counts = { actions: this.counts.actions + 1, retries: 0 }
      if (done || this.counts.actions === this.rules.max_turns) await this.end(done ? 'finished' : 'truncated')
    })
  }

  /** For an episode that is given up with its run. */
  async close(): Promise<void> {
    if (!this.record) await this.session?.close()
  }

  /** An episode that lost the environment's whole process may be blameless, so it starts again, once. */
  private async guarded(work: () => Promise<void>): Promise<void> {
    try {
      await work()
    } catch (error) {
      const { code, message } = toFailure(error)
      if (code === 'cancelled') throw error
      if (code !== 'worker_died' || this.hasRestarted) return this.end('abandoned', message)
      this.hasRestarted = true
      await this.start()
    }
  }

  private async end(status: EpisodeRecord['status'], failure: string | null = null): Promise<void> {
    const { task, round, attempt, hint } = this.request
    const { turns, session } = this
    const scores =
      failure === null
        ? { reward: turns.reduce((sum, { reward }) => sum + reward, 0), success: this.success }
        : { reward: null, success: null }
    this.record = {
      task,
      round,
      attempt,
      status,
      ...scores,
      hinted: hint !== undefined,
      failure,
      turns,
      opening: session?.opening ?? null,
    }
    await session?.close()
  }
}
