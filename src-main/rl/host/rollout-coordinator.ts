/**
 * The host's side of an RL run. It schedules rollouts, stores the episodes, and answers the trainer's calls for batches
 * and evaluations.
 */
import { rm } from 'node:fs/promises'
import type { ServedTool } from '../../contract/agent'
import type { EpisodeRecord } from '../../contract/episode-record'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { Measures, Run, Score } from '../../contract/run'
import {
  type AgentBatch,
  rolloutCalls,
  type Stage,
  type Trained,
  type TrainJob,
  type TrainUpdate,
} from '../../contract/workers/trainer'
import { measureEpisodes } from '../../metrics/measure'
import type { Context } from '../../runtime/context'
import { runFiles } from '../../runtime/run-files'
import type { WorkerOf } from '../../runtime/supervisor'
import { templateSettingsOfRun } from '../../store/models'
import { deleteRound, insertEpisodes, readRound, type RoundKey } from '../../store/episodes'
import { addWarning, updateRun } from '../../store/runs'
import { listTasks, type StoredTask } from '../../store/tasks'
import type { RolloutRequest } from '../common/episode-runner'
import { DistributedRollouts } from './distributed-rollouts'
import { startingProgress } from './environment-process'
import { measureHeldOutKl } from './held-out-kl'
import { OutageWatch } from './outage-watch'
import { environmentFailure, seemsDown } from './outages'
import { ReplayBuffer } from './replay-buffer'
import { RewardHackingWatch } from './reward-hacking'
import type { RewardScorer } from './reward-scorer'
import { type PolicyVersion, type RolloutOptions, RolloutPool, untilAborted } from './rollout-pool'
import { calibrationRequests, groupRequests, scoringRollouts } from './rollout-requests'
import { abandonWarning, cutOffWarning, mismatchWarning, refusalWarning, tieWarning } from './warnings'

export class RolloutCoordinator implements AsyncDisposable {
  private readonly buffer: ReplayBuffer
  private readonly rollouts: DistributedRollouts
  private readonly outages: OutageWatch
  private readonly hacking: RewardHackingWatch
  private readonly heldOut: StoredTask[]
  /** The rollouts in progress, by round. */
  private readonly pendingRounds = new Map<number, Promise<void>>()
  private readonly history: Measures[] = []
  /** The adapter files that the trainer has written for the samplers, and that have not been deleted yet. */
  private readonly published = new Set<string>()
  /** Aborts the training rollouts once training has ended. */
  private readonly trainingEnded = new AbortController()
  private readonly threads: number
  private readonly trainerThreads: number
  private policy: PolicyVersion = { adapter: null, version: 0 }
  private hasWarnedOfAbandoning: boolean
  /** Time spent on training rollouts outside any step that the trainer timed. It is added to the next step's time. */
  private untimedSeconds = 0

  private constructor(
    private readonly context: Context,
    private readonly run: Run,
    private readonly pool: RolloutPool,
    private readonly stage: Stage,
    readonly rewards: RewardScorer | undefined,
    private readonly report: (progress: Progress) => void,
  ) {
    this.rollouts = new DistributedRollouts(pool, context.supervisor.launcher?.size ?? 1, context.home)
    this.outages = new OutageWatch(this.tools)
    this.hacking = new RewardHackingWatch(run.recipe.reward_model_weight)
    const { threads } = stage.engine
    this.threads = threads
    const tasks = listTasks(context.db, run.run)
    this.heldOut = tasks.filter(({ held_out }) => held_out)
    this.buffer = new ReplayBuffer(
      run.recipe,
      tasks.filter(({ held_out }) => !held_out),
    )
    // On a resume, rebuild the buffer from the stored rounds.
    while (this.buffer.lastStep < run.steps) this.addToBuffer(readRound(context.db, this.key(this.buffer.round + 1)))
    this.trainerThreads = this.roundsAhead === 0 ? threads : Math.max(1, Math.floor(threads / 2))
    this.hasWarnedOfAbandoning = run.resumes.length > 0 && run.warnings.some((warning) => warning.includes('abandoned'))
  }

  /** `rewards` is the scorer of the run's reward model, if it has one. The caller disposes of it. */
  static async open(
    context: Context,
    run: Run,
    stage: Stage,
    rewards: RewardScorer | undefined,
    { signal, report }: CallContext<Progress>,
  ): Promise<RolloutCoordinator> {
    report(startingProgress(run.recipe))
    const pool = await RolloutPool.open(
      context,
      { ...run.recipe, ...templateSettingsOfRun(context.db, run) },
      stage.engine.model,
      signal,
      runFiles(context.home, run.run).log,
    )
    try {
      const coordinator = new RolloutCoordinator(context, run, pool, stage, rewards, report)
      if (rewards) rewards.scale = run.reward_scale ?? (await coordinator.calibrate(rewards, signal))
      return coordinator
    } catch (error) {
      await pool[Symbol.asyncDispose]()
      throw error
    }
  }

  get pids(): number[] {
    return [...this.pool.pids, ...(this.rewards?.pids ?? [])]
  }

  /** Whether a tool that is not read-only is switched on. */
  get hasWritingTools(): boolean {
    return this.tools.some(({ name, read_only }) => !read_only && this.run.recipe.tools?.includes(name))
  }

  private get tools(): ServedTool[] {
    return this.pool.environment.traits.tools
  }

  /** How many rounds the samplers may run ahead of the trainer. */
  private get roundsAhead(): number {
    const { mode, max_staleness } = this.run.recipe
    return mode === 'sync' ? 0 : max_staleness
  }

  /**
   * Runs the trainer. If a rollout fails, the trainer is cancelled first, so that it saves before the error is thrown.
   */
  async train(
    trainer: WorkerOf<'trainer'>,
    job: TrainJob,
    { signal, onUpdate }: { signal: AbortSignal; onUpdate: (update: TrainUpdate) => void },
  ): Promise<{ finished: boolean }> {
    const failed = new AbortController()
    const ending = AbortSignal.any([signal, failed.signal])
    const answer = async <Answer>(work: Promise<Answer>, call: { signal: AbortSignal }) => {
      work.catch((error: unknown) => call.signal.aborted || failed.abort(error))
      return untilAborted(work, call.signal)
    }
    trainer.answer(rolloutCalls, {
      batch: ({ step, adapter }, call) => answer(this.batch(step, adapter), call),
      score: ({ step, adapter }, call) => answer(this.scoreBetweenSteps(step, adapter, call.signal), call),
    })

    const { steps, stepsInEpoch } = this.buffer
    const engine = { ...job.engine, threads: this.trainerThreads }
    this.rollouts.trainer = trainer
    try {
      const result = await trainer.call(
        'trainAgent',
        { ...job, engine, steps, steps_in_epoch: stepsInEpoch, held_out: this.heldOut.length > 0 },
        { signal: ending, onUpdate: (update) => onUpdate(this.amendStepUpdate(update)) },
      )
      failed.signal.throwIfAborted()
      return result
    } finally {
      this.rollouts.trainer = undefined
      this.trainingEnded.abort()
    }
  }

  /** Evaluates an adapter: rolls out the held-out tasks, and returns the metrics. */
  async score(
    step: number,
    { path: adapter }: Pick<Trained, 'path'>,
    signal = new AbortController().signal,
  ): Promise<Score> {
    const { round, lastStep } = this.buffer
    const policy = { adapter, version: step >= lastStep ? round : round - 1 }
    const key = { ...this.key(step), held_out: true }
    const { requests, temperature } = scoringRollouts(this.heldOut, step, this.run.recipe)
    const onEnded = (done: number) =>
      this.report({ label: 'Playing the held-out tasks', done, total: requests.length, unit: 'rows' })
    this.pool.useThreads(this.threads)
    await this.rollOutMissing(key, requests, { policy: () => policy, temperature, signal }, onEnded)

    const episodes = readRound(this.context.db, key).flat()
    this.outages.checkHeldOut(episodes)
    this.warnOfAbandoning(episodes)
    const { teacher } = this.stage
    if (!this.rewards && !teacher) return measureEpisodes(episodes)
    if (step === 0 && !teacher) return { ...measureEpisodes(episodes), kl: 0 }
    const job = { ...this.stage, trained: { tuning: 'lora' as const, path: adapter } }
    const divergence = await measureHeldOutKl(this.context, job, episodes, signal, this.rollouts.trainer)
    return { ...measureEpisodes(episodes), ...divergence }
  }

  /** Measures how the reward model scores the starting policy. The result is stored, so that a resume uses the same. */
  private async calibrate(rewards: RewardScorer, signal: AbortSignal) {
    const { db } = this.context
    const { seed, temperature, max_new_tokens } = this.run.recipe
    const tasks = listTasks(db, this.run.run).filter(({ held_out }) => !held_out)
    this.pool.useThreads(this.threads)
    const options = { adapter: this.stage.start, temperature, label: "Measuring the reward model's scale" }
    const episodes = await this.pool.collect(calibrationRequests(tasks, seed), options, { signal, report: this.report })
    if (seemsDown(episodes, this.tools)) throw environmentFailure(episodes, this.tools, 'at the start')
    const reward_scale = await rewards.calibrate(episodes, signal)
    updateRun(db, this.run.run, { reward_scale })
    this.warn(cutOffWarning(episodes, max_new_tokens))
    return reward_scale
  }

  private async scoreBetweenSteps(step: number, path: string, signal: AbortSignal): Promise<Score> {
    const start = performance.now()
    this.pool.useThreads(this.threads)
    await Promise.all(this.pendingRounds.values())
    this.untimedSeconds += (performance.now() - start) / 1000
    const score = await this.score(step, { path }, AbortSignal.any([signal, this.trainingEnded.signal]))
    await rm(path, { force: true })
    return score
  }

  private async batch(step: number, adapter: string | null): Promise<AgentBatch> {
    const { buffer, pool } = this
    const round = step > buffer.lastStep ? buffer.round + 1 : buffer.round
    if (adapter) await this.publish({ adapter, version: round - 1 })
    for (let next = buffer.round + 1; next <= round + this.roundsAhead && buffer.expectsRound(next); next++)
      this.startRound(next)

    if (round > buffer.round) {
      // The trainer is idle until it has its batch, so the samplers can use every thread.
      pool.useThreads(this.threads)
      await this.pendingRounds.get(round)
      this.pendingRounds.delete(round)
      await this.replayAfterOutage(round)
      this.addRound(readRound(this.context.db, this.key(round)))
    }
    pool.useThreads(this.threads - this.trainerThreads)
    return buffer.batch(step)
  }

  private trainingOptions(): Omit<RolloutOptions, 'onEnded'> {
    return { policy: () => this.policy, temperature: this.run.recipe.temperature, signal: this.trainingEnded.signal }
  }

  private requestsOf(round: number): RolloutRequest[] {
    return groupRequests(this.buffer.tasksOf(round), round, this.run.recipe)
  }

  /** Plays a round that met an outage again, or throws before it takes up a step, so that a resume starts there. */
  private async replayAfterOutage(round: number): Promise<void> {
    const episodes = readRound(this.context.db, this.key(round)).flat()
    if (!seemsDown(episodes, this.tools)) return
    await this.outages.probe(round, episodes, async (other) => {
      if (other > round && !this.buffer.expectsRound(other)) return undefined
      const probed: EpisodeRecord[] = []
      await this.rollouts.play(this.requestsOf(other), {
        ...this.trainingOptions(),
        onEnded: (ended) => probed.push(...ended),
      })
      return probed
    })
    await this.rollOutMissing(this.key(round), this.requestsOf(round), this.trainingOptions())
  }

  private startRound(round: number): void {
    if (this.pendingRounds.has(round)) return
    const rollouts = this.rollOutMissing(this.key(round), this.requestsOf(round), this.trainingOptions())
    // Avoid an unhandled rejection. The promise is awaited when the trainer needs this round.
    rollouts.catch(() => {})
    this.pendingRounds.set(round, rollouts)
  }

  /**
   * Rolls out the requests that have no stored episode yet, and stores the results. Episodes from before a resume are
   * kept, unless the environment was down when they were played. A reward model scores all the new episodes together,
   * so they are stored together too.
   */
  private async rollOutMissing(
    key: RoundKey,
    requests: RolloutRequest[],
    options: Omit<RolloutOptions, 'onEnded'>,
    onCount?: (done: number) => void,
  ): Promise<void> {
    const { db } = this.context
    const stored = readRound(db, key).flat()
    if (seemsDown(stored, this.tools)) {
      deleteRound(db, key)
      stored.length = 0
    }
    const known = new Set(stored.map(({ task, attempt }) => `${task} ${attempt}`))
    let done = known.size
    onCount?.(done)
    const store = (episodes: EpisodeRecord[]) => insertEpisodes(db, key.run, key.held_out, episodes)
    const unscored: EpisodeRecord[] = []
    const onEnded = (episodes: EpisodeRecord[]) => {
      if (this.rewards) unscored.push(...episodes)
      else store(episodes)
      onCount?.((done += episodes.length))
    }
    await this.rollouts.play(
      requests.filter(({ task, attempt }) => !known.has(`${task} ${attempt}`)),
      { ...options, onEnded },
    )
    if (this.rewards) store(await this.rewards.reward(unscored, options.signal))
    this.warn(refusalWarning(this.rewards?.refusal))
  }

  private addToBuffer(groups: EpisodeRecord[][]): void {
    this.buffer.add(groups)
    this.outages.remember(this.buffer.round, groups.flat())
    this.hacking.add(groups.flat())
  }

  /** Adds a finished round to the buffer. Throws if round after round has had nothing but abandoned episodes. */
  private addRound(groups: EpisodeRecord[][]): void {
    const { buffer, history } = this
    const episodes = groups.flat()
    this.outages.checkRound(episodes)
    this.addToBuffer(groups)
    this.warnOfAbandoning(episodes)
    history.push(buffer.measures)
    this.warn(tieWarning(history, buffer.lastStep >= buffer.steps))
    for (const warning of this.hacking.warnings) this.warn(warning)
    updateRun(this.context.db, this.run.run, { total_steps: buffer.steps })
  }

  /** Makes `policy` the one that new rollouts use, and deletes the older adapter files that no sampler needs. */
  private async publish(policy: PolicyVersion & { adapter: string }): Promise<void> {
    this.policy = policy
    const unused = [...this.published].filter((path) => !this.rollouts.uses(path))
    this.published.add(policy.adapter)
    for (const path of unused) this.published.delete(path)
    await Promise.all(unused.map((path) => rm(path, { force: true })))
  }

  /** Adds the untimed rollout seconds to a step's report, and checks it for a mismatch between sampler and trainer. */
  private amendStepUpdate(update: TrainUpdate): TrainUpdate {
    if (update.event !== 'step') return update
    this.warn(mismatchWarning(update.step))
    const seconds = update.step.seconds + this.untimedSeconds
    this.untimedSeconds = 0
    return { ...update, step: { ...update.step, seconds } }
  }

  /** Warns once in a run. It is given only episodes that are kept, since those of an outage are played again. */
  private warnOfAbandoning(episodes: readonly EpisodeRecord[]): void {
    const warning = !this.hasWarnedOfAbandoning && abandonWarning(episodes)
    if (warning) this.hasWarnedOfAbandoning = true
    this.warn(warning)
  }

  private warn(message: string | undefined | false): void {
    if (message) addWarning(this.context.db, this.run.run, message)
  }

  private key(round: number): RoundKey {
    return { run: this.run.run, held_out: false, round }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.trainingEnded.abort()
    await this.pool[Symbol.asyncDispose]()
  }
}
