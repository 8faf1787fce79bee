/** The properties of a training method. Each other file in this folder is one method, and ../methods.ts lists them. */
import type { DataKind } from '../dataset'
import type { Condition } from '../recipe-field'

/** Recipe keys and their values. recipe-defaults.ts checks them against the recipe's type. */
type Defaults = Readonly<Record<string, string | number>>

interface CommonSpec {
  /** The method's name on screen. */
  label: string
  /** The phrase that follows the method's name in the help text of the recipe key `method`. */
  summary: string
  /** Completes the wizard's sentence "The model will learn to …". */
  goal: string
  /** What one row of its data is called. */
  rowName: string
  /** The label of the button that starts a next stage from a finished run. */
  nextStage: string
  /** The values that the recipe key `loss` may take. Empty when the key has no effect. */
  losses: readonly string[]
  /** The recipe keys that have an effect on it, among those whose condition is `methodsWith(key)`. */
  settings: readonly string[]
  /** Defaults that override those of the recipe's schema. docs/methods.md says how they were chosen. */
  defaults: Defaults
  /** Defaults that override `defaults` when other recipe keys have certain values. */
  conditionalDefaults?: readonly (readonly [when: Condition, defaults: Defaults])[]
  /** Set while no measurement on a real model supports its defaults. */
  untuned?: true
  /** The charts on a run's page, by their keys in the renderer's table of charts. */
  charts: readonly string[]
}

/** A method that learns from a fixed file of rows. */
interface OfflineSpec extends CommonSpec {
  kind: 'offline'
  data: Exclude<DataKind, 'tasks'>
  /** The key of the method's objective in training/objectives/registry.ts. */
  objective: string
  /** Whether the loss compares the policy with a reference, which is the policy that the run started from. */
  reference: boolean
  /** Set if it trains a scalar head with its adapter. The result scores replies, and cannot write any. */
  head?: true
  /** For time estimates, the extra forward passes for each row: `once` in the first epoch alone, `always` in each. */
  extraPasses: { once: number; always: number }
}

/** A method that learns from the episodes that the model plays in an environment. */
interface RlSpec extends CommonSpec {
  kind: 'rl'
  data: 'tasks'
  /** The key of the method's objective in rl/worker/objectives/registry.ts. */
  objective: string
  /**
   * The training samples made from a group: single `episodes` with advantages over the group, `pairs` of a better and a
   * worse one, or `ungrouped` episodes, which the objective judges one by one and so never finds tied.
   */
  samples: 'episodes' | 'pairs' | 'ungrouped'
  /** Whether the loss uses the sampler's log-probabilities, which must then be close to the trainer's. */
  usesSampledLogProbabilities: boolean
  /** Set if it also trains a critic, which predicts the rewards to come. */
  critic?: true
}

/** A method that learns to predict the next frames of gridded data. */
interface ForecastSpec extends CommonSpec {
  kind: 'forecast'
  data: 'grid'
}

export type MethodSpec = OfflineSpec | RlSpec | ForecastSpec

/** Whether a method learns by comparing the episodes of one task with each other. */
export const comparesEpisodes = (spec: MethodSpec) => spec.kind === 'rl' && spec.samples !== 'ungrouped'
