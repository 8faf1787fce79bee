/** Plays episodes: it pairs a recipe's samplers with its environment. */
import type { EpisodeRecord } from '../../contract/episode-record'
import type { Recipe } from '../../contract/recipe'
import { MAX_SEQUENCES } from '../../contract/workers/sampler'
import type { Context } from '../../runtime/context'
import { EpisodeRunner, type RolloutRequest } from '../common/episode-runner'
import { EnvironmentProcess } from './environment-process'
import { SamplerProcess } from './sampler-process'
import { samplerWeights } from './sampler-weights'

export interface PolicyVersion {
  adapter: string | null
  version: number
}

export interface Play {
  /** Asked as each cohort starts. A swap between its turns would empty the cache, and all would be computed again. */
  policy: () => PolicyVersion
  temperature: number
  signal: AbortSignal
  /** Called with the episodes that have just ended. */
  onEnded: (episodes: EpisodeRecord[]) => void
}

/** Waits for all, so that nothing is still going when the first failure is thrown. */
export async function everyOne(work: Promise<unknown>[]): Promise<void> {
  const failed = (await Promise.allSettled(work)).find((result) => result.status === 'rejected')
  if (failed) throw failed.reason
}

export class RolloutPool implements AsyncDisposable {
  private readonly samplers: SamplerProcess[]
  private readonly idle: SamplerProcess[]
  private readonly waiting: ((sampler: SamplerProcess) => void)[] = []
  private readonly adapters = new Map<SamplerProcess, string | null>()
  private readonly parallel: number

  private constructor(
    context: Context,
    private readonly recipe: Recipe,
    private readonly weights: { path: string } & AsyncDisposable,
    readonly environment: EnvironmentProcess,
    log: string | undefined,
  ) {
    this.parallel = recipe.parallel_episodes ?? environment.traits.parallel ?? Infinity
    this.samplers = Array.from(
      { length: Math.min(recipe.samplers, this.parallel) },
      () => new SamplerProcess(context.supervisor, log),
    )
    this.idle = [...this.samplers]
    this.useThreads(recipe.threads ?? context.supervisor.threads)
  }

  /** `model` is the path of a GGUF file. */
  static async open(
    context: Context,
    recipe: Recipe,
    model: string,
    signal: AbortSignal,
    log?: string,
  ): Promise<RolloutPool> {
    const weights = await samplerWeights(context, recipe, model, signal)
    try {
      return new RolloutPool(context, recipe, weights, await EnvironmentProcess.open(context, recipe, signal, log), log)
    } catch (error) {
      await weights[Symbol.asyncDispose]()
      throw error
    }
  }

  get pids(): number[] {
    return [...this.samplers.flatMap(({ pids }) => pids), ...this.environment.pids]
  }

  /** Whether episodes of other machines would have to count towards its limit, as when they share a server's state. */
  get isExclusive(): boolean {
    return (
      this.recipe.parallel_episodes !== undefined || (this.recipe.environment === 'mcp' && this.parallel < Infinity)
    )
  }

  /** Whether a sampler may yet have to load this adapter. */
  uses(adapter: string): boolean {
    return [...this.adapters.values()].includes(adapter)
  }

  /** For all the samplers together. */
  useThreads(threads: number): void {
    for (const sampler of this.samplers) sampler.useThreads(Math.max(1, Math.floor(threads / this.samplers.length)))
  }

  /** Slots are divided into cohorts by their order alone, so that a run repeats whichever sampler is free first. */
  async play(requests: readonly RolloutRequest[], play: Play): Promise<void> {
    const lanes = this.samplers.length
    const width = Math.min(MAX_SEQUENCES, Math.floor(this.parallel / lanes), Math.ceil(requests.length / lanes))
    const cohorts = Array.from({ length: Math.ceil(requests.length / width) }, (_, index) =>
      requests.slice(index * width, (index + 1) * width),
    )
    await everyOne(
      cohorts.map(async (cohort) => {
        const sampler = this.idle.pop() ?? (await new Promise<SamplerProcess>((lend) => this.waiting.push(lend)))
        try {
          await this.playTogether(cohort, sampler, play)
        } finally {
          this.adapters.delete(sampler)
          const next = this.waiting.shift()
          if (next) next(sampler)
          else this.idle.push(sampler)
        }
      }),
    )
  }

  /** A cohort takes its turns in step, and keeps its sampler, whose cache holds its conversations. */
  private async playTogether(
    requests: RolloutRequest[],
    sampler: SamplerProcess,
    { policy, temperature, signal, onEnded }: Play,
  ): Promise<void> {
    const { device, seed, grammar, max_new_tokens, max_length, max_turns } = this.recipe
    const settings = { model: this.weights.path, device, seed, grammar, max_new_tokens, max_length, temperature }
    // The likeliest reply would be the same again.
    const rules = { max_turns, retries: temperature === 0 ? 0 : this.recipe.retries }
    let live = requests.map((request) => new EpisodeRunner(request, rules, this.environment.reset))

    async function advance(move: (attempt: EpisodeRunner, index: number) => Promise<void>): Promise<void> {
      signal.throwIfAborted()
      const moves = live.map(async (attempt, index) => {
        await move(attempt, index)
        if (attempt.record && !signal.aborted) onEnded([attempt.record])
      })
      await untilAborted(everyOne(moves), signal)
      live = live.filter(({ record }) => !record)
    }

    try {
      await advance((attempt) => attempt.start())
      const { adapter, version } = policy()
      this.adapters.set(sampler, adapter)
      for (let afresh = true; live.length > 0; afresh = false) {
        const actions = await sampler.act(
          { ...settings, adapter, afresh, situations: live.map(({ situation }) => situation) },
          signal,
        )
        await advance((attempt, index) => {
          const action = actions[index]!
          return 'refused' in action ? attempt.refused(action.refused, action.tooLong) : attempt.take(action, version)
        })
      }
    } finally {
      for (const attempt of live) void attempt.close()
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all([...this.samplers, this.environment].map(async (owned) => owned[Symbol.asyncDispose]()))
    await this.weights[Symbol.asyncDispose]()
  }
}

/** A stop does not wait for a slow tool. */
export async function untilAborted<Result>(work: Promise<Result>, signal: AbortSignal): Promise<Result> {
  let leave = () => {}
  const aborted = new Promise<never>((_, reject) => (leave = () => reject(signal.reason as Error)))
  signal.addEventListener('abort', leave)
  if (signal.aborted) leave()
  try {
    return await Promise.race([work, aborted])
  } finally {
    signal.removeEventListener('abort', leave)
  }
}
