/**
 * Runs rollouts on this machine, by passing turns between a pool of sampler processes and the environment process. A
 * cohort is a batch of episodes that take their turns in lockstep on one sampler.
 */
import { isPromptsOnly } from '../../contract/environments'
import type { EpisodeRecord } from '../../contract/episode-record'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { Recipe } from '../../contract/recipe'
import { TemplateSettings } from '../../contract/template-settings'
import { readGguf } from '../../formats/gguf'
import { episodesAtOnce } from '../../models/sampler-size'
import { readModelSpec } from '../../models/supported'
import type { Context } from '../../runtime/context'
import { EpisodeRunner, type RolloutRequest, type TurnWatcher } from '../common/episode-runner'
import { EnvironmentProcess } from './environment-process'
import { SamplerProcess } from './sampler-process'
import { samplerWeights } from './sampler-weights'

export interface PolicyVersion {
  adapter: string | null
  version: number
}

export interface RolloutOptions {
  /**
   * Returns the policy to sample from. It is called once as each cohort starts, because swapping the adapter between
   * turns would discard the KV cache.
   */
  policy: () => PolicyVersion
  temperature: number
  signal: AbortSignal
  /** Called with the episodes that have just ended. */
  onEnded: (episodes: EpisodeRecord[]) => void
  watcher?: TurnWatcher | undefined
}

type CollectOptions = Pick<RolloutOptions, 'temperature' | 'watcher'> & { adapter: string | null; label?: string }

/** Like `Promise.all`, but waits for every promise to settle, so that nothing is still running when it throws. */
export async function waitForAll(work: Promise<unknown>[]): Promise<void> {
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
    private readonly recipe: Recipe & TemplateSettings,
    private readonly weights: { path: string } & AsyncDisposable,
    private readonly maxCohort: number,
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
    recipe: Recipe & TemplateSettings,
    model: string,
    signal: AbortSignal,
    log?: string,
  ): Promise<RolloutPool> {
    const maxCohort = episodesAtOnce(readModelSpec(await readGguf(model)), isPromptsOnly(recipe.environment))
    const weights = await samplerWeights(context, recipe, model, signal)
    try {
      const environment = await EnvironmentProcess.open(context, recipe, signal, { log, sees: !!recipe.vision })
      return new RolloutPool(context, recipe, weights, maxCohort, environment, log)
    } catch (error) {
      await weights[Symbol.asyncDispose]()
      throw error
    }
  }

  get pids(): number[] {
    return [...this.samplers.flatMap(({ pids }) => pids), ...this.environment.pids]
  }

  /**
   * Whether the limit on parallel episodes applies across machines, as when episodes share an MCP server's state. If
   * so, all rollouts must run here.
   */
  get isExclusive(): boolean {
    return (
      this.recipe.parallel_episodes !== undefined || (this.recipe.environment === 'mcp' && this.parallel < Infinity)
    )
  }

  /** Whether a sampler may yet have to load this adapter. */
  uses(adapter: string): boolean {
    return [...this.adapters.values()].includes(adapter)
  }

  /** Divides `threads` evenly among the samplers. */
  useThreads(threads: number): void {
    for (const sampler of this.samplers) sampler.useThreads(Math.max(1, Math.floor(threads / this.samplers.length)))
  }

  /**
   * Rolls out the requests. They are split into cohorts by their order alone, so that a run is reproducible whichever
   * sampler is free first.
   */
  async play(requests: readonly RolloutRequest[], options: RolloutOptions): Promise<void> {
    const samplerCount = this.samplers.length
    const cohortSize = Math.min(
      this.maxCohort,
      Math.floor(this.parallel / samplerCount),
      Math.ceil(requests.length / samplerCount),
    )
    const cohorts = Array.from({ length: Math.ceil(requests.length / cohortSize) }, (_, index) =>
      requests.slice(index * cohortSize, (index + 1) * cohortSize),
    )
    await waitForAll(
      cohorts.map(async (cohort) => {
        const sampler = this.idle.pop() ?? (await new Promise<SamplerProcess>((resolve) => this.waiting.push(resolve)))
        try {
          await this.runCohort(cohort, sampler, options)
        } finally {
          this.adapters.delete(sampler)
          const next = this.waiting.shift()
          if (next) next(sampler)
          else this.idle.push(sampler)
        }
      }),
    )
  }

  /** Plays episodes that are not stored, and returns them ordered by task and attempt. `label` is for the progress. */
  async collect(
    requests: readonly RolloutRequest[],
    { adapter, label = 'Playing episodes', ...options }: CollectOptions,
    { signal, report }: CallContext<Progress>,
  ): Promise<EpisodeRecord[]> {
    const episodes: EpisodeRecord[] = []
    const onEnded = (ended: EpisodeRecord[]) =>
      report({ label, done: episodes.push(...ended), total: requests.length, unit: 'rows' })
    onEnded([])
    await this.play(requests, { ...options, policy: () => ({ adapter, version: 0 }), signal, onEnded })
    return episodes.sort((one, other) => one.task - other.task || one.attempt - other.attempt)
  }

  /** Runs a cohort to the end on one sampler, whose KV cache holds the cohort's conversations. */
  private async runCohort(
    requests: RolloutRequest[],
    sampler: SamplerProcess,
    { policy, temperature, signal, onEnded, watcher }: RolloutOptions,
  ): Promise<void> {
    const { device, kernels, seed, grammar, max_new_tokens, max_length, max_turns } = this.recipe
    const settings = {
      model: this.weights.path,
      device,
      kernels,
      seed,
      grammar,
      max_new_tokens,
      max_length,
      temperature,
      prompts_only: isPromptsOnly(this.recipe.environment),
      ...TemplateSettings.parse(this.recipe),
    }
    // Greedy decoding would repeat the same invalid action, so it gets no retries.
    const limits = { max_turns, retries: temperature === 0 ? 0 : this.recipe.retries }
    let active = requests.map((request) => new EpisodeRunner(request, limits, this.environment.reset, watcher))

    async function advance(move: (runner: EpisodeRunner, index: number) => Promise<void>): Promise<void> {
      signal.throwIfAborted()
      const moves = active.map(async (runner, index) => {
        await move(runner, index)
        if (runner.record && !signal.aborted) onEnded([runner.record])
      })
      await untilAborted(waitForAll(moves), signal)
      active = active.filter(({ record }) => !record)
    }

    try {
      await advance((runner) => runner.start())
      const { adapter, version } = policy()
      this.adapters.set(sampler, adapter)
      for (let clearCache = true; active.length > 0; clearCache = false) {
        const actions = await sampler.act(
          { ...settings, adapter, clearCache, situations: active.map(({ situation }) => situation) },
          signal,
        )
        await advance((runner, index) => {
          const action = actions[index]!
          return 'refused' in action ? runner.endRefused(action.refused, action.tooLong) : runner.take(action, version)
        })
      }
    } finally {
      for (const runner of active) void runner.close()
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all([...this.samplers, this.environment].map(async (owned) => owned[Symbol.asyncDispose]()))
    await this.weights[Symbol.asyncDispose]()
  }
}

/** Awaits `work`, but rejects as soon as `signal` aborts, so that stopping a run does not wait for a slow tool. */
export async function untilAborted<Result>(work: Promise<Result>, signal: AbortSignal): Promise<Result> {
  let onAbort = () => {}
  const aborted = new Promise<never>((_, reject) => (onAbort = () => reject(signal.reason as Error)))
  signal.addEventListener('abort', onAbort)
  if (signal.aborted) onAbort()
  try {
    return await Promise.race([work, aborted])
  } finally {
    signal.removeEventListener('abort', onAbort)
  }
}
