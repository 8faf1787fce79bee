import { z } from 'zod'
import { Rejection } from './dataset'
import { Failure } from './errors'
import { Method } from './methods'
import { type MetricName, metricNames } from './metrics'
import { Progress } from './progress'
import { Recipe } from './recipe'
import { ChannelScore } from './skill'

/** `stopped` and `paused` were asked for and saved first, and only `stopped` was scored. `interrupted` lost its host. */
export const RunStatus = z.enum([
  'queued',
  'preparing',
  'running',
  'finished',
  'stopped',
  'paused',
  'failed',
  'interrupted',
])
export type RunStatus = z.infer<typeof RunStatus>

export function isActive(status: RunStatus): boolean {
  return status === 'queued' || status === 'preparing' || status === 'running'
}

const metricShape = Object.fromEntries(metricNames.map((name) => [name, z.number()])) as Record<MetricName, z.ZodNumber>

/** Means that only some methods have. The reward of a reply in a pair is beta times the log of policy over reference. */
export const Measures = z
  .object({
    /** The share of pairs whose chosen reply has the higher reward. */
    accuracy: z.number(),
    margin: z.number(),
    chosen_reward: z.number(),
    rejected_reward: z.number(),
    kl: z.number(),
    ...metricShape,
    /** The share of groups whose episodes all scored alike, and so teach nothing. */
    tied: z.number(),
    /** How many adapters behind the trainer a turn was sampled. */
    staleness: z.number(),
    /** For each token, the size of the log of the trainer's probability over the sampler's. */
    mismatch: z.number(),
    /** The share of tokens that gave no gradient because of the clip. */
    clipped: z.number(),
  })
  .partial()
export type Measures = z.infer<typeof Measures>

/** `loss` is the mean for each trained token, or for each row under a preference method. */
export const LossScore = Measures.extend({ loss: z.number(), trained_tokens: z.number() })
export type LossScore = z.infer<typeof LossScore>

/** An agent has a `reward` in place of a loss. A forecaster also has its errors: at one step, and by channel and lead. */
export const Score = LossScore.extend({
  rmse: z.number(),
  persistence_rmse: z.number(),
  channels: z.array(ChannelScore),
}).partial()
export type Score = z.infer<typeof Score>

/** What scores are ranked by. Lower is better. */
export function selectionMetric({ loss, reward }: Score): number {
  return loss ?? -reward!
}

/** One optimizer update. Steps count from 1. */
export const Step = Measures.extend({
  step: z.number(),
  /** Null, as is `grad_norm`, when it was not finite and the update was skipped. */
  loss: z.number().nullable(),
  learning_rate: z.number(),
  grad_norm: z.number().nullable(),
  /** Prompt and answer tokens of this step's examples, or a forecaster's windows. */
  tokens: z.number(),
  /** How long this step took. */
  seconds: z.number(),
})
export type Step = z.infer<typeof Step>

/** A held-out score, taken after `step` updates. */
export const Evaluation = Score.extend({ step: z.number() })
export type Evaluation = z.infer<typeof Evaluation>

/** What the model said after `step` updates. */
export const Sampling = z.object({
  step: z.number(),
  replies: z.array(z.object({ prompt: z.string(), reply: z.string() })),
})
export type Sampling = z.infer<typeof Sampling>

/** What became of the rows of a run's data. */
export const DataSummary = z.object({
  train_rows: z.number(),
  eval_rows: z.number(),
  /** Rows that were cut at `max_length` and still have something to learn. */
  truncated: z.number(),
  /** Rows left out, of which `rejected` lists the first. */
  dropped: z.number(),
  rejected: z.array(Rejection),
})
export type DataSummary = z.infer<typeof DataSummary>

export const MAX_NAME_LENGTH = 100
export const RunName = z
  .string()
  .trim()
  .min(1)
  .max(MAX_NAME_LENGTH)
  .regex(/^\P{Cc}*$/u, 'A name is one line of text')

export const Run = z.object({
  run: z.string(),
  name: z.string(),
  status: RunStatus,
  recipe: Recipe,
  model_id: z.string(),
  model_name: z.string(),
  /** What the run is doing when it is not taking steps. */
  progress: Progress.nullable(),
  stop_requested: z.boolean(),
  data: DataSummary.nullable(),
  steps: z.number(),
  total_steps: z.number().nullable(),
  tokens: z.number(),
  /** The training loop alone, without held-out scoring. */
  seconds: z.number(),
  peak_mb: z.number().nullable(),
  device: z.string().nullable(),
  kernels: z.string().nullable(),
  before: Score.nullable(),
  after: Score.nullable(),
  /** The steps that are saved, in order. */
  checkpoints: z.array(z.number()),
  /** The one that chat and export use, and that `after` scores: the newest, or the best when the recipe keeps that. */
  checkpoint: z.number().nullable(),
  /** The step that each resume went on from. */
  resumes: z.array(z.number()),
  warnings: z.array(z.string()),
  failure: Failure.nullable(),
  created_at: z.iso.datetime(),
  ended_at: z.iso.datetime().nullable(),
})
export type Run = z.infer<typeof Run>

/** A run that diverged would only diverge again. */
export function isResumable({ status, failure }: Run): boolean {
  return !isActive(status) && status !== 'finished' && failure?.code !== 'diverged'
}

/** `RUN@STEP` names one checkpoint of a run. */
export function parseRunName(name: string): { id: string; step?: number } {
  const [, id, step] = /^(run-\w+)@(\d{1,15})$/.exec(name) ?? []
  return id ? { id, step: Number(step) } : { id: name }
}

export const Measurements = z.object({
  metrics: z.array(Step),
  evaluations: z.array(Evaluation),
  samples: z.array(Sampling),
})
export type Measurements = z.infer<typeof Measurements>

export const RunDetail = Run.extend({
  ...Measurements.shape,
  /** The runs that it goes on from, earliest first, as far back as they still exist. */
  lineage: z.array(Run.pick({ run: true, name: true }).extend({ method: Method })),
})
export type RunDetail = z.infer<typeof RunDetail>

export const Estimate = z.object({
  steps: z.number(),
  estimated_mb: z.number(),
  estimated_seconds: z.number(),
  device: z.string(),
  /** That a GPU could not be used, or that the run will not fit, with what to change. */
  warnings: z.array(z.string()),
})
export type Estimate = z.infer<typeof Estimate>

/** `gguf-lora` is an adapter. `merged` is a whole model, and `ollama` is that with a Modelfile. `safetensors` is a forecaster. */
export const ExportFormat = z.enum(['gguf-lora', 'merged', 'ollama', 'peft', 'safetensors'])
export type ExportFormat = z.infer<typeof ExportFormat>

/** The losses, on the same rows, of the base model (for a forecaster, persistence), the trained one, and the export as read back from disk. */
export const ExportCheck = z.object({
  base_loss: z.number(),
  trained_loss: z.number(),
  exported_loss: z.number(),
  rows: z.number(),
  /** False when the run held nothing out, so that training rows were scored. */
  held_out: z.boolean(),
})
export type ExportCheck = z.infer<typeof ExportCheck>

/** A gain below this is lost in the rounding of a loss. */
const MIN_GAIN = 1e-3

export function exportWarning({ base_loss, trained_loss, exported_loss }: ExportCheck): string | undefined {
  const gain = base_loss - trained_loss
  const kept = (base_loss - exported_loss) / gain
  if (gain < MIN_GAIN || kept >= 0.9) return undefined
  const share = Math.max(0, Math.floor(100 * kept))
  return `This file keeps only ${share}% of what training gained. The adapter alone keeps all of it.`
}
