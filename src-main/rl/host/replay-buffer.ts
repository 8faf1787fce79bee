import type { EpisodeRecord } from '../../contract/episode-record'
import type { Recipe } from '../../contract/recipe'
import type { Measures } from '../../contract/run'
import type { AgentBatch } from '../../contract/workers/trainer'
import type { StoredTask } from '../../store/tasks'
import { measureRound, type Sample } from '../common/advantages'
import { batchesOfRound, expectedStepsPerRound, isWithinStaleness, orderOfTasks } from '../common/rounds'
import { picturesSeen, trainedTurns } from '../common/transcripts'

/**
 * Turns rounds of episodes into training batches. It depends only on the stored episodes, so a resume can rebuild it.
 */
export class ReplayBuffer {
  /** The latest round that has been added, and its last step. */
  round = 0
  lastStep = 0
  measures: Measures = {}
  private readonly order: ReturnType<typeof orderOfTasks>
  /** The groups of episodes of the latest round, and of up to `replay_rounds` rounds before it. */
  private recentRounds: EpisodeRecord[][][] = []
  private batches: Sample<EpisodeRecord>[][] = []

  constructor(
    private readonly recipe: Recipe,
    private readonly tasks: readonly StoredTask[],
  ) {
    this.order = orderOfTasks(tasks.length, recipe)
  }

  /** The run's total steps, estimated by assuming that each future round has as many steps as the latest. */
  get steps(): number {
    const stepsPerRound = this.batches.length || expectedStepsPerRound(this.recipe)
    return Math.min(this.lastStep + stepsPerRound * (this.order.steps - this.round), this.recipe.max_steps ?? Infinity)
  }

  get stepsInEpoch(): number {
    return this.order.stepsInEpoch * expectedStepsPerRound(this.recipe)
  }

  /** Whether the run is expected to reach `round`, which has not been added yet. */
  expectsRound(round: number): boolean {
    const stepsPerRound = this.batches.length || expectedStepsPerRound(this.recipe)
    return this.lastStep + stepsPerRound * (round - this.round - 1) < this.steps
  }

  tasksOf(round: number): StoredTask[] {
    return this.order.batch(round).map((index) => this.tasks[index]!)
  }

  add(groups: EpisodeRecord[][]): void {
    const { recipe } = this
    const version = this.round++
    const fresh = groups.map((group) => group.filter((episode) => isWithinStaleness(episode, version, recipe)))
    this.recentRounds = [...this.recentRounds, fresh].slice(-1 - recipe.replay_rounds)
    this.batches = batchesOfRound(this.recentRounds.flat(), this.round, recipe)
    this.lastStep += this.batches.length
    this.measures = measureRound(groups, version, recipe)
  }

  /** Returns the batch for `step`, which must belong to the latest round. */
  batch(step: number): AgentBatch {
    const samples = this.batches.at(step - this.lastStep - 1)!
    const lastTurns = samples.flatMap(({ episodes }) => episodes.flatMap(({ turns }) => turns.slice(-1)))
    const kept = samples.filter(({ dropped }) => !dropped)
    return {
      tokens: lastTurns.reduce((sum, { prompt, tokens }) => sum + prompt.length + tokens.length, 0),
      experiences: kept.map(({ episodes, advantage }) => ({ episodes: episodes.map(trainedTurns), advantage })),
      pictures: picturesSeen(kept.flatMap(({ episodes }) => episodes)),
      measures: this.measures,
      ends_round: step === this.lastStep,
      steps: this.steps,
    }
  }
}
