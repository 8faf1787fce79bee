import { z } from 'zod'
import { BenchRequest, BenchResult } from '../bench'
import { CheckpointState } from '../checkpoint'
import { Progress } from '../progress'
import type { CallMap } from '../protocol'
import { Recipe } from '../recipe'
import { Estimate, Evaluation, ExportCheck, ExportFormat, LossScore, Measures, Score, Step } from '../run'
import { DeviceInfo, Problem } from '../system'
import { play, ProcessGroup } from './ranks'

/** The GGUF file to load, and where to compute. */
export const Engine = Recipe.pick({ device: true, kernels: true }).extend({
  model: z.string(),
  threads: z.int().min(1),
})
export type Engine = z.infer<typeof Engine>

/** What a run has trained: an adapter for the engine's model, or a whole model of the same shape. */
const Trained = z.object({ tuning: Recipe.shape.tuning.unwrap(), path: z.string() })
export type Trained = z.infer<typeof Trained>

/** The files that llama.cpp loads for a model and what was trained of it. */
export function samplerFiles(model: string, trained: Trained | null): { model: string; adapter: string | null } {
  return trained?.tuning === 'full' ? { model: trained.path, adapter: null } : { model, adapter: trained?.path ?? null }
}

/** `start` is the adapter of an earlier stage. With the model, it is the reference of a preference method. */
const Stage = z.object({ engine: Engine, recipe: Recipe, start: z.string().nullable() })
export type Stage = z.infer<typeof Stage>

/** `train` and `eval` are token files. */
const Job = Stage.extend({ train: z.string(), eval: z.string().nullable() })
export type Job = z.infer<typeof Job>

export const TrainJob = Job.extend({
  /** The folder that checkpoints are written in, and the step of the one to go on from, which the host has checked. */
  checkpoints: z.string(),
  resume: z.number().nullable(),
  hashes: CheckpointState.shape.hashes,
  /** The folder for weights that replies are sampled from. */
  snapshots: z.string(),
  /** A file that exists once the model has been compared with llama.cpp. */
  compared: z.string(),
  /** Under a launcher. */
  processGroup: ProcessGroup.optional(),
})
export type TrainJob = z.infer<typeof TrainJob>

/** It gets its episodes from the host, through `rolloutCalls`. */
const AgentJob = TrainJob.omit({ train: true, eval: true }).extend({
  steps: z.number(),
  steps_in_epoch: z.number(),
  held_out: z.boolean(),
})
export type AgentJob = z.infer<typeof AgentJob>

const ScoreJob = Stage.extend({ tokens: z.string(), trained: Trained.nullable() })
export type ScoreJob = z.infer<typeof ScoreJob>

const ExportJob = ScoreJob.extend({
  trained: Trained,
  format: ExportFormat.exclude(['ollama', 'safetensors']),
  out: z.string(),
  /** The model's name on the hub, or the nearest thing to one. */
  base: z.string(),
  /** The chat template of the run, where that is not the model's own. */
  template: z.string().optional(),
  /** The token that ends a reply, where the model does not say so. */
  ending: z.number().optional(),
})
export type ExportJob = z.infer<typeof ExportJob>

export const TrainUpdate = z.discriminatedUnion('event', [
  z.object({ event: z.literal('ready'), total_steps: z.number(), device: z.string(), kernels: z.string() }),
  z.object({ event: z.literal('progress'), progress: Progress }),
  z.object({ event: z.literal('step'), step: Step }),
  z.object({ event: z.literal('evaluation'), evaluation: Evaluation }),
  /** Sent once it is safely on disk. `sha256` is that of its state file, which holds those of the others. */
  z.object({ event: z.literal('checkpoint'), step: z.number(), sha256: z.string(), last_good: z.number() }),
  /** The run is about to fail, and no checkpoint after `last_good` can be trusted. */
  z.object({ event: z.literal('diverged'), last_good: z.number() }),
  /** The host deletes the file. */
  z.object({ event: z.literal('snapshot'), step: z.number(), trained: Trained }),
  z.object({ event: z.literal('warning'), message: z.string() }),
])
export type TrainUpdate = z.infer<typeof TrainUpdate>

/** `sampled` is null when the turn was sampled after another prompt than this. */
export const TrainedTurn = z.object({
  prompt: z.array(z.number()),
  tokens: z.array(z.number()),
  sampled: z.array(z.number()).nullable(),
  valid: z.boolean(),
})
export type TrainedTurn = z.infer<typeof TrainedTurn>

/** One episode with its advantage, or a better and a worse one. */
export const Experience = z.object({ episodes: z.array(z.array(TrainedTurn)), advantage: z.number() })
export type Experience = z.infer<typeof Experience>

export const AgentBatch = z.object({
  experiences: z.array(Experience),
  /** In the conversations of its episodes, as each ended. Those of tied groups count too. */
  tokens: z.number(),
  /** Of the episodes of its round. */
  measures: Measures,
  ends_round: z.boolean(),
  /** The steps of the whole run, which is an estimate until its last round. */
  steps: z.number(),
})
export type AgentBatch = z.infer<typeof AgentBatch>

/** What the trainer of an agent asks of its host. Each `adapter` is a new file, which the host deletes. */
export const rolloutCalls = {
  /** `adapter` holds the weights that the step's round starts from, when they have not been handed over yet. */
  batch: { input: z.object({ step: z.number(), adapter: z.string().nullable() }), output: AgentBatch },
  score: { input: z.object({ step: z.number(), adapter: z.string() }), output: Score },
} satisfies CallMap

export const trainerCalls = {
  /** Cancelling saves a checkpoint of the last whole step, and returns with `finished` false. */
  train: { input: TrainJob, update: TrainUpdate, output: z.object({ finished: z.boolean() }) },
  trainAgent: { input: AgentJob, update: TrainUpdate, output: z.object({ finished: z.boolean() }) },
  /** While an agent trains on several ranks. */
  playOn: { ...play, input: play.input.extend({ rank: z.int() }) },
  estimate: { input: Job, output: Estimate },
  evaluate: { input: ScoreJob, update: Progress, output: LossScore },
  /** Writes `out` whole or not at all, once it has been read back and scored. It may leave a file beside it. */
  export: { input: ExportJob, update: Progress, output: ExportCheck.omit({ held_out: true }) },
  bench: {
    input: BenchRequest.extend({ path: z.string(), threads: z.int().min(1) }),
    update: Progress,
    output: BenchResult.omit({ peak_mb: true }),
  },
  probe: {
    input: z.object({}),
    output: z.object({ devices: z.array(DeviceInfo), kernels: z.string(), problems: z.array(Problem) }),
  },
} satisfies CallMap
