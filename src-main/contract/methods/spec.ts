/** What a training method declares about itself. Each file in this folder is one method, and ../methods.ts lists them. */
import type { DataKind } from '../dataset'
import type { Condition } from '../recipe-field'

/** Recipe keys and their values. recipe-defaults.ts checks them against the recipe's type. */
type Defaults = Readonly<Record<string, string | number>>

interface CommonSpec {
  /** The method's name on screen. */
  label: string
  /** Follows the method's name in the help of the recipe key `method`. */
  summary: string
  /** Completes the wizard's sentence "The model will learn to …". */
  goal: string
  /** What one row of its data is called. */
  rowName: string
  /** The label of the button that starts a next stage from a finished run. */
  nextStage: string
  /** The values that the recipe key `loss` may take. Empty when the key has no effect. */
  losses: readonly string[]
  /** The recipe keys that have an effect on this method, and not on every method of its kind. */
  settings: readonly string[]
  /** Replace the recipe's own defaults. docs/methods.md says how they were chosen. */
  defaults: Defaults
  /** Replace those in turn, when other recipe keys have certain values. */
  conditionalDefaults?: readonly (readonly [when: Condition, defaults: Defaults])[]
  /** The charts on its run's page, by their names in the renderer's table of charts. */
  charts: readonly string[]
}

/** Learns from a fixed file of rows. */
interface OfflineSpec extends CommonSpec {
  kind: 'offline'
  data: Exclude<DataKind, 'tasks'>
  /** Its name in training/objectives/registry.ts. */
  objective: string
  /** Whether the loss compares the policy with a reference, which is the policy that the run started from. */
  reference: boolean
}

/** Learns from the episodes that the model plays in an environment. */
interface RlSpec extends CommonSpec {
  kind: 'rl'
  data: 'tasks'
  /** Its name in rl/worker/objectives/registry.ts. */
  objective: string
  /** What a group of episodes becomes: single episodes with advantages, or pairs of a better and a worse one. */
  samples: 'episodes' | 'pairs'
  /** Whether the loss reads the log-probabilities that the sampler gave, which must then be close to the trainer's. */
  usesSampledLogProbabilities: boolean
}

/** Learns to predict the next frames of gridded data. */
interface ForecastSpec extends CommonSpec {
  kind: 'forecast'
  data: 'grid'
}

export type MethodSpec = OfflineSpec | RlSpec | ForecastSpec
