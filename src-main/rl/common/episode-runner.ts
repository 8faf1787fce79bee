/** Runs one episode, and applies the rules for turns, retries and failures. The caller supplies the actions. */
import type { ActionInfo, ResetResult, StepResult } from '../../contract/agent'
import type { Message, TaskRow } from '../../contract/dataset'
import type { EpisodeRecord, TurnRecord } from '../../contract/episode-record'
import { toFailure } from '../../contract/errors'
import type { Recipe } from '../../contract/recipe'
import type { Action, ActionRequest } from '../../contract/workers/sampler'
import { conversationAfter } from './transcripts'

/** An environment that has been reset for one episode. */
export interface EnvironmentSession {
  opening: ResetResult
  step(action: string, manner: ActionInfo): Promise<StepResult>
  solution(): Promise<{ action: string; isCall: boolean }[]>
  /** Never throws. */
  close(): Promise<void>
}

/** A request to roll out one episode of a task. */
export interface RolloutRequest extends Pick<EpisodeRecord, 'task' | 'round' | 'attempt'> {
  content: TaskRow
  hint: string | undefined
  /**
   * Labels the episode's random stream, so that sampling does not depend on which sampler runs it or in which batch.
   */
  draw: string
}

/** Told of each valid action just before the environment gets it, and again once the environment has responded. */
export interface TurnWatcher {
  onAction(turn: TurnRecord): void
  onResponse(turn: TurnRecord): void
}

export type EpisodeLimits = Pick<Recipe, 'max_turns' | 'retries'>

function withHint(messages: Message[], hint: string): Message[] {
  const at = messages.findIndex(({ role }) => role === 'user')
  return messages.with(at, { ...messages.at(at)!, content: `${messages.at(at)!.content}\n\nHint: ${hint}` })
}

export class EpisodeRunner {
  /** Set once the episode has ended. */
  record: EpisodeRecord | undefined
  private session: EnvironmentSession | undefined
  private messages: Message[] = []
  private turns: TurnRecord[] = []
  private success: number | null = null
  private counts = { actions: 0, retries: 0 }
  private hasRestarted = false

  constructor(
    readonly request: RolloutRequest,
    private readonly limits: EpisodeLimits,
    private readonly reset: (task: TaskRow) => Promise<EnvironmentSession>,
    private readonly watcher?: TurnWatcher,
  ) {}

  start(): Promise<void> {
    this.session = undefined
    this.turns = []
    this.success = null
    this.counts = { actions: 0, retries: 0 }
    return this.handlingFailure(async () => {
      this.session = await this.reset(this.request.content)
      this.messages = this.session.opening.messages
    })
  }

  /** The sampler's input for the next action. */
  get situation(): ActionRequest {
    const { messages, request } = this
    const prompt =
      request.hint === undefined ? { messages } : { messages: withHint(messages, request.hint), unhinted: messages }
    return { ...this.session!.opening, ...prompt, draw: `${request.draw} turn ${this.turns.length}` }
  }

  solution(): ReturnType<EnvironmentSession['solution']> {
    return this.session!.solution()
  }

  /**
   * Ends an episode whose prompt the sampler refused. Outgrowing the context counts as the agent's own doing, so the
   * episode is truncated and keeps its reward. Any other refusal abandons it, as does a first prompt that is too long.
   */
  endRefused(reason: string, tooLong: boolean): Promise<void> {
    return tooLong && this.turns.length > 0 ? this.end('truncated') : this.end('abandoned', reason)
  }

  /**
   * Records a sampled action and steps the environment. An invalid action never reaches the environment: it is
   * resampled up to `retries` times, and then answered with an error.
   */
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
      ...(!ended && { cut_off: true }),
    }
    this.turns.push(turn)

    return this.handlingFailure(async () => {
      if (fault !== null && this.counts.retries++ < this.limits.retries) {
        turn.reason = fault
        return
      }
      let done = false
      if (fault === null) {
        this.watcher?.onAction(turn)
        const outcome = await this.session!.step(action, { ended, isCall: call !== null })
        Object.assign(turn, {
          reward: outcome.reward,
          observation: outcome.observation ?? null,
          ...(outcome.pictures?.length && { observation: outcome.observation ?? '', pictures: outcome.pictures }),
          replaced: outcome.messages ?? null,
          ...(outcome.reason !== undefined && { reason: outcome.reason }),
        })
        this.watcher?.onResponse(turn)
        this.success = outcome.success ?? this.success
        done = outcome.done
      } else Object.assign(turn, { observation: `Error: ${fault}`, reward: this.session!.opening.invalidReward ?? 0 })

      this.messages = conversationAfter(this.messages, turn)
      this.counts = { actions: this.counts.actions + 1, retries: 0 }
      if (done || this.counts.actions === this.limits.max_turns) await this.end(done ? 'finished' : 'truncated')
    })
  }

  /** Closes the session of an unfinished episode, when its run stops. */
  async close(): Promise<void> {
    if (!this.record) await this.session?.close()
  }

  /**
   * Runs `work`, and abandons the episode if it throws. If the whole environment process died, another episode may have
   * been the cause, so this one is restarted, once.
   */
  private async handlingFailure(work: () => Promise<void>): Promise<void> {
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
