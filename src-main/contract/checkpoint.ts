/** A checkpoint is a folder. The trainer writes and loads it, and a host checks it and records it. */
import { z } from 'zod'
import type { Recipe } from './recipe'

export const checkpointName = (step: number) => `step-${step}`

export const STATE_FILE = 'state.json'
/** The optimizer's moments, and the reference's log-probabilities. */
export const TRAINING_FILE = 'training.gguf'
/** The adapter that an agent's round began with. Only a checkpoint in the middle of a round has it. */
export const ROUND_FILE = 'round.gguf'
/** The trained weights, as llama.cpp loads them. */
export const weightsFile: Record<Recipe['tuning'], string> = { lora: 'adapter.gguf', full: 'model.gguf' }

export const FORECASTER_FILE = 'forecaster.safetensors'

/** All that the bits of a step depend on, beside its data and weights. */
export const Plan = z.object({
  device: z.string(),
  kernels: z.string(),
  threads: z.number(),
  ranks: z.number().default(1),
  /** For a forecaster, the steps of windows that are differentiated at once. */
  micro_batch_tokens: z.number(),
})
export type Plan = z.infer<typeof Plan>

/** How far a run has come. There is no random state or place in the data, since the seed and the step give both. */
export const TrainerState = z.object({
  step: z.number(),
  first_loss: z.number().nullable(),
  /** The first of the bad steps that the run is in, and how many in a row were skipped. */
  bad_since: z.number().nullable(),
  skipped: z.number(),
  /** The latest saved step whose weights then gave a sound loss, or 0. */
  last_good: z.number(),
  /** The step of the latest held-out score, the lowest `selectionMetric`, and how many scores have come since that. */
  scored: z.number().nullable(),
  best_loss: z.number().nullable(),
  scores_since_best: z.number(),
})
export type TrainerState = z.infer<typeof TrainerState>

export const CheckpointState = z.object({
  version: z.literal(1),
  standing: TrainerState,
  plan: Plan,
  hashes: z.object({ recipe: z.string(), data: z.string(), model: z.string() }),
  /** The SHA-256 of each other file of the folder. */
  files: z.record(z.string(), z.string()),
})
export type CheckpointState = z.infer<typeof CheckpointState>
