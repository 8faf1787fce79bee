/** The host's side of an agent's run. It has episodes played and stored, and answers the trainer's calls for them. */
import { rm } from 'node:fs/promises'
import type { Slot } from '../../agents/attempt'
import { measureEpisodes } from '../../agents/lessons'
import type { EpisodeRecord } from '../../agents/records'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { Measures, Run, Score } from '../../contract/run'
import {
  type AgentBatch,
  coachCalls,
  type Engine,
  type Trained,
  type TrainJob,
  type TrainUpdate,
} from '../../contract/workers/trainer'
import { forgetRound, insertEpisodes, readRound, type RoundKey } from '../../store/episodes'
import { addWarning, updateRun } from '../../store/runs'
import { listTasks, type StoredTask } from '../../store/tasks'
import type { Context } from '../context'
import { Players } from '../ranks/players'
import { runFiles } from '../runs/files'
import type { WorkerOf } from '../supervisor'
import { Arena, type Play, type PolicyVersion, untilAborted } from './arena'
import { abandonConcern, mismatchConcern, tieConcern } from './concerns'
import { allAbandoned, environmentFailure, groupSlots, scoringSlots } from './slots'
import { Syllabus } from './syllabus'

/** A server may be down for a moment. */
const MOST_LOST_ROUNDS = 3

export class Coach implements AsyncDisposable {
  private readonly syllabus: Syllabus
  private readonly players: Players
  private readonly heldOut: StoredTask[]
  private readonly playing = new Map<number, Promise<void>>()
  private readonly history: Measures[] = []
  private readonly published = new Set<string>()
  /** Ends the episodes that are being played for training. */
  private readonly over = new AbortController()
  private readonly trainerThreads: number
  private policy: PolicyVersion = { adapter: null, version: 0 }
  private lostRounds = 0
  private hasAbandoned: boolean
  /** Spent on sampling for training while the trainer was not timing a step. */
  private untimedSeconds = 0

  private constructor(
    private readonly context: Context,
    private readonly run: Run,
    private readonly arena: Arena,
    private readonly threads: number,
    private readonly report: (progress: Progress) => void,
  ) {
    this.players = new Players(arena, context.supervisor.launcher?.size ?? 1)
    const tasks = listTasks(context.db, run.run)
    this.heldOut = tasks.filter(({ held_out }) => held_out)
    this.syllabus = new Syllabus(
      run.recipe,
      tasks.filter(({ held_out }) => !held_out),
    )
    while (this.syllabus.lastStep < run.steps)
      this.syllabus.add(readRound(context.db, this.key(this.syllabus.round + 1)))
    this.trainerThreads = this.lead === 0 ? threads : Math.max(1, Math.floor(threads / 2))
    this.hasAbandoned = run.resumes.length > 0 && run.warnings.some((warning) => warning.includes('abandoned'))
  }

  static async open(
    context: Context,
    run: Run,
    { model, threads }: Engine,
    { signal, report }: CallContext<Progress>,
  ): Promise<Coach> {
    const arena = await Arena.open(context, run.recipe, model, signal, runFiles(context.home, run.run).log)
    try {
      return new Coach(context, run, arena, threads, report)
    } catch (error) {
      await arena[Symbol.asyncDispose]()
      throw error
    }
  }

  get pids(): number[] {
    return this.arena.pids
  }

  /** Whether a tool that is not read-only is switched on. */
  get changesThings(): boolean {
    return this.arena.world.traits.tools.some(
      ({ name, read_only }) => !read_only && this.run.recipe.tools?.includes(name),
    )
  }

  /** How many rounds the samplers may be ahead. */
  private get lead(): number {
    const { mode, max_staleness } = this.run.recipe
    return mode === 'sync' ? 0 : max_staleness
  }

  /** When playing fails, the trainer is stopped, so that it saves its work before the failure is thrown. */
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
    trainer.answer(coachCalls, {
      batch: ({ step, adapter }, call) => answer(this.batch(step, adapter), call),
      score: ({ step, adapter }, call) => answer(this.scoreBetweenSteps(step, adapter, call.signal), call),
    })

    const { steps, stepsInEpoch } = this.syllabus
    const engine = { ...job.engine, threads: this.trainerThreads }
    this.players.trainer = trainer
    try {
      const result = await trainer.call(
        'trainAgent',
        { ...job, engine, steps, steps_in_epoch: stepsInEpoch, held_out: this.heldOut.length > 0 },
        { signal: ending, onUpdate: (update) => onUpdate(this.amend(update)) },
      )
      failed.signal.throwIfAborted()
      return result
    } finally {
      this.players.trainer = undefined
      this.over.abort()
    }
  }

  /** The mean reward of the held-out tasks, each played once with the likeliest replies. */
  async score(
    step: number,
    { path: adapter }: Pick<Trained, 'path'>,
    signal = new AbortController().signal,
  ): Promise<Score> {
    const { round, lastStep } = this.syllabus
    const policy = { adapter, version: step >= lastStep ? round : round - 1 }
    const key = { ...this.key(step), held_out: true }
    const slots = scoringSlots(this.heldOut, step)
    const onEnded = (done: number) =>
      this.report({ label: 'Playing the held-out tasks', done, total: slots.length, unit: 'rows' })
    this.arena.useThreads(this.threads)
    await this.playMissing(key, slots, { policy: () => policy, temperature: 0, signal }, onEnded)

    const episodes = readRound(this.context.db, key).flat()
    if (allAbandoned(episodes)) throw environmentFailure(episodes, 'of the held-out tasks')
    return measureEpisodes(episodes)
  }

  private async scoreBetweenSteps(step: number, path: string, signal: AbortSignal): Promise<Score> {
    const start = performance.now()
    this.arena.useThreads(this.threads)
    await Promise.all(this.playing.values())
    this.untimedSeconds += (performance.now() - start) / 1000
    const score = await this.score(step, { path }, AbortSignal.any([signal, this.over.signal]))
    await rm(path, { force: true })
    return score
  }

  private async batch(step: number, adapter: string | null): Promise<AgentBatch> {
    const { syllabus, arena } = this
    const round = step > syllabus.lastStep ? syllabus.round + 1 : syllabus.round
    if (adapter) await this.publish({ adapter, version: round - 1 })
    for (let next = syllabus.round + 1; next <= round + this.lead && syllabus.reaches(next); next++) this.begin(next)

    if (round > syllabus.round) {
      // The trainer's cores are idle until it has its batch.
      arena.useThreads(this.threads)
      await this.playing.get(round)
      this.playing.delete(round)
      this.review(readRound(this.context.db, this.key(round)))
    }
    arena.useThreads(this.threads - this.trainerThreads)
    return syllabus.batch(step)
  }

  private begin(round: number): void {
    if (this.playing.has(round)) return
    const { recipe } = this.run
    const slots = groupSlots(this.syllabus.tasksOf(round), round, recipe)
    const playing = this.playMissing(this.key(round), slots, {
      policy: () => this.policy,
      temperature: recipe.temperature,
      signal: this.over.signal,
    })
    // It is awaited when the trainer needs it.
    playing.catch(() => {})
    this.playing.set(round, playing)
  }

  /** Episodes that were stored before a resume stand, unless the environment failed in all of them. */
  private async playMissing(
    key: RoundKey,
    slots: Slot[],
    play: Omit<Play, 'onEnded'>,
    onCount?: (done: number) => void,
  ): Promise<void> {
    const { db } = this.context
    const stored = readRound(db, key).flat()
    if (stored.length > 0 && allAbandoned(stored)) {
      forgetRound(db, key)
      stored.length = 0
    }
    const known = new Set(stored.map(({ task, attempt }) => `${task} ${attempt}`))
    let done = known.size
    onCount?.(done)
    const onEnded = (episodes: EpisodeRecord[]) => {
      insertEpisodes(db, key.run, key.held_out, episodes)
      const concern = !this.hasAbandoned && abandonConcern(episodes)
      if (concern) this.hasAbandoned = true
      this.warn(concern)
      onCount?.((done += episodes.length))
    }
    await this.players.play(
      slots.filter(({ task, attempt }) => !known.has(`${task} ${attempt}`)),
      { ...play, onEnded },
    )
  }

  private review(groups: EpisodeRecord[][]): void {
    const { syllabus, history } = this
    const episodes = groups.flat()
    this.lostRounds = allAbandoned(episodes) ? this.lostRounds + 1 : 0
    const isHopeless = this.lostRounds === syllabus.round + 1 && !syllabus.reaches(syllabus.round + 2)
    if (this.lostRounds === MOST_LOST_ROUNDS || isHopeless) throw environmentFailure(episodes, 'of the last rounds')
    syllabus.add(groups)
    history.push(syllabus.measures)
    this.warn(tieConcern(history, syllabus.lastStep >= syllabus.steps))
    updateRun(this.context.db, this.run.run, { total_steps: syllabus.steps })
  }

  private async publish(policy: PolicyVersion & { adapter: string }): Promise<void> {
    this.policy = policy
    const unused = [...this.published].filter((path) => !this.players.uses(path))
    this.published.add(policy.adapter)
    for (const path of unused) this.published.delete(path)
    await Promise.all(unused.map((path) => rm(path, { force: true })))
  }

  private amend(update: TrainUpdate): TrainUpdate {
    if (update.event !== 'step') return update
    this.warn(mismatchConcern(update.step))
    const seconds = update.step.seconds + this.untimedSeconds
    this.untimedSeconds = 0
    return { ...update, step: { ...update.step, seconds } }
  }

  private warn(message: string | undefined | false): void {
    if (message) addWarning(this.context.db, this.run.run, message)
  }

  private key(round: number): RoundKey {
    return { run: this.run.run, held_out: false, round }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.over.abort()
    await this.arena[Symbol.asyncDispose]()
  }
}
