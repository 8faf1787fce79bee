import type { EpisodeRecord } from '../../contract/episode-record'
import type { Recipe } from '../../contract/recipe'
import type { Measures } from '../../contract/run'
import type { AgentBatch } from '../../contract/workers/trainer'
import type { StoredTask } from '../../store/tasks'
import { measureRound, type Sample } from '../common/advantages'
import { deal, freshEnough, orderOfTasks, usualSteps } from '../common/rounds'
import { trainedTurns } from '../common/transcripts'

/** Turns rounds of episodes into steps. It follows from the stored episodes alone, so a resume builds it again. */
export class ReplayBuffer {
  /** The latest round that has been added, and its last step. */
  round = 0
  lastStep = 0
  measures: Measures = {}
  private readonly order: ReturnType<typeof orderOfTasks>
  private buffers: EpisodeRecord[][][] = []
  private batches: Sample<EpisodeRecord>[][] = []

  constructor(
    private readonly recipe: Recipe,
    private readonly tasks: readonly StoredTask[],
  ) {
    this.order = orderOfTasks(tasks.length, recipe)
  }

  /** The rounds to come are taken to be as long as the latest. */
  get steps(): number {
    const each = this.batches.length || usualSteps(this.recipe)
    return Math.min(this.lastStep + each * (this.order.steps - this.round), this.recipe.max_steps ?? Infinity)
  }

  get stepsInEpoch(): number {
    return this.order.stepsInEpoch * usualSteps(this.recipe)
  }

  /** Whether the run can be expected to reach a round that is not added yet. */
  reaches(round: number): boolean {
    const each = this.batches.length || usualSteps(this.recipe)
    return this.lastStep + each * (round - this.round - 1) < this.steps
  }

  tasksOf(round: number): StoredTask[] {
    return this.order.batch(round).map((index) => this.tasks[index]!)
  }

  add(groups: EpisodeRecord[][]): void {
    const { recipe } = this
    const version = this.round++
    const fresh = groups.map((group) => group.filter((episode) => freshEnough(episode, version, recipe)))
    this.buffers = [...this.buffers, fresh].slice(-1 - recipe.replay_rounds)
    this.batches = deal(this.buffers.flat(), this.round, recipe)
    this.lastStep += this.batches.length
    this.measures = measureRound(groups, version, recipe.min_reward_gap)
  }

  /** `step` is one of the latest round's. */
  batch(step: number): AgentBatch {
    const samples = this.batches.at(step - this.lastStep - 1)!
    const lastTurns = samples.flatMap(({ episodes }) => episodes.flatMap(({ turns }) => turns.slice(-1)))
    return {
      tokens: lastTurns.reduce((sum, { prompt, tokens }) => sum + prompt.length + tokens.length, 0),
      experiences: samples
        .filter(({ dropped }) => !dropped)
        .map(({ episodes, advantage }) => ({ episodes: episodes.map(trainedTurns), advantage })),
      measures: this.measures,
      ends_round: step === this.lastStep,
      steps: this.steps,
    }
  }
}
