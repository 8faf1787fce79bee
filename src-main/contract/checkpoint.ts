/**
 * The layout of a checkpoint, which is a folder. The trainer writes and loads it, and a host verifies and records it.
 */
import { z } from 'zod'
import type { Recipe } from './recipe'

export const checkpointName = (step: number) => `step-${step}`

export const STATE_FILE = 'state.json'
/** Holds the optimizer's moments, and the cached log-probabilities of the reference policy. */
export const TRAINING_FILE = 'training.gguf'
/** The adapter at the start of the current RL round. Only a checkpoint saved in the middle of a round has it. */
export const ROUND_FILE = 'round.gguf'
/** A critic has its own adapter, training and round files, whose names start with this. */
export const CRITIC_PREFIX = 'critic_'
/** The file of trained weights for each kind of tuning. llama.cpp can load either. */
export const weightsFile: Record<Recipe['tuning'], string> = { lora: 'adapter.gguf', full: 'model.gguf' }

export const FORECASTER_FILE = 'forecaster.safetensors'

/** The compute settings that affect floating-point rounding. A resume is bit-exact only if they are the same. */
export const ComputeSettings = z.object({
  device: z.string(),
  kernels: z.string(),
  threads: z.number(),
  ranks: z.number().default(1),
  /** The token limit of a micro-batch. For a forecaster, it counts windows times rollout steps in one backward pass. */
  micro_batch_tokens: z.number(),
})
export type ComputeSettings = z.infer<typeof ComputeSettings>

/** The state of the training loop. It needs no RNG state or data position, since both follow from the seed and step. */
export const TrainerState = z.object({
  step: z.number(),
  /** The first finite training loss, from which the divergence threshold is derived. */
  first_loss: z.number().nullable(),
  /** The step that began the current streak of losses that are too high or not finite. Null when there is no streak. */
  bad_since: z.number().nullable(),
  /** How many steps in a row have been skipped because their loss or gradient was not finite. */
  skipped: z.number(),
  /** The latest checkpoint whose weights went on to give a normal loss in the next step, or 0. */
  last_good: z.number(),
  /** The step of the latest held-out evaluation. */
  scored: z.number().nullable(),
  /** The lowest `selectionMetric` so far, not counting step 0. It is a loss, or a negated reward or metric. */
  best_loss: z.number().nullable(),
  /** The number of evaluations since the best one, which early stopping compares with `patience`. */
  scores_since_best: z.number(),
})
export type TrainerState = z.infer<typeof TrainerState>

/** The content of a checkpoint's `state.json`. */
export const CheckpointState = z.object({
  version: z.literal(1),
  /** The key is `standing` because existing checkpoints store the trainer's state under that name. */
  standing: TrainerState,
  plan: ComputeSettings,
  /** The SHA-256 of the run's inputs, so that a resume can detect a change in them. */
  hashes: z.object({ recipe: z.string(), data: z.string(), model: z.string() }),
  /** The SHA-256 of every other file in the checkpoint, by file name. */
  files: z.record(z.string(), z.string()),
})
export type CheckpointState = z.infer<typeof CheckpointState>
