import { z } from 'zod'
import { Rejection } from './dataset'
import { Failure } from './errors'
import { Progress } from './progress'
import { Recipe } from './recipe'

/** `stopped` was asked for, and keeps its adapter. `interrupted` lost its process. */
export const RunStatus = z.enum(['queued', 'preparing', 'running', 'finished', 'stopped', 'failed', 'interrupted'])
export type RunStatus = z.infer<typeof RunStatus>

export function isActive(status: RunStatus): boolean {
  return status === 'queued' || status === 'preparing' || status === 'running'
}

/** The mean loss for each trained token. */
export const Score = z.object({ loss: z.number(), trained_tokens: z.number() })
export type Score = z.infer<typeof Score>

/** One optimizer update. Steps count from 1. */
export const Step = z.object({
  step: z.number(),
  /** Null, as is `grad_norm`, when it was not finite and the update was skipped. */
  loss: z.number().nullable(),
  learning_rate: z.number(),
  grad_norm: z.number().nullable(),
  /** Prompt and answer tokens of this step's examples. */
  tokens: z.number(),
  /** How long this step took. */
  seconds: z.number(),
})
export type Step = z.infer<typeof Step>

/** A held-out score, taken after `step` updates. */
export const Evaluation = Score.extend({ step: z.number() })
export type Evaluation = z.infer<typeof Evaluation>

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
  /** The step of the newest saved adapter, which chat and export use. */
  checkpoint: z.number().nullable(),
  warnings: z.array(z.string()),
  failure: Failure.nullable(),
  created_at: z.iso.datetime(),
  ended_at: z.iso.datetime().nullable(),
})
export type Run = z.infer<typeof Run>

export const RunDetail = Run.extend({ metrics: z.array(Step), evaluations: z.array(Evaluation) })
export type RunDetail = z.infer<typeof RunDetail>

export const Estimate = z.object({ steps: z.number(), estimated_mb: z.number(), estimated_seconds: z.number() })
export type Estimate = z.infer<typeof Estimate>

export const ExportFormat = z.enum(['gguf-lora'])
export type ExportFormat = z.infer<typeof ExportFormat>

/** The losses, on the same rows, of the base model, the trained one, and the export as read back from disk. */
export const ExportCheck = z.object({
  base_loss: z.number(),
  trained_loss: z.number(),
  exported_loss: z.number(),
  rows: z.number(),
  /** False when the run held nothing out, so that training rows were scored. */
  held_out: z.boolean(),
})
export type ExportCheck = z.infer<typeof ExportCheck>
