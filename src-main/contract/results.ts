/** A run's results on its task, as the Results tab and the command line show them. */
import { z } from 'zod'
import { Place } from './dataset'
import { Picture } from './picture'
import { TaskKind } from './task'
import { Baseline, MetricValues, TaskScores } from './task-metrics'

/** One scored row. `prompt`, `answer` and `reply` are text to show. */
export const ScoredRow = z.object({
  place: Place,
  prompt: z.string(),
  /** The pictures of the whole conversation, if it has any. */
  pictures: z.array(Picture).optional(),
  answer: z.string(),
  reply: z.string(),
  confidence: z.number(),
  /** The row's own value of each metric that has one. */
  scores: MetricValues,
  /** True when `answer` or `reply` was too long to keep, and has been cut short. */
  clipped: z.boolean().optional(),
  /** For JSON: the fields that differ, each value as JSON text. A side that lacks the field has no value. */
  fields: z
    .array(z.object({ field: z.string(), answer: z.string().optional(), reply: z.string().optional() }))
    .optional(),
})
export type ScoredRow = z.infer<typeof ScoredRow>

/** The scores of one label, or of one field of JSON answers. `rows` counts the answers that have it. */
export const ClassScore = z.object({
  name: z.string(),
  rows: z.number(),
  precision: z.number(),
  recall: z.number(),
  f1: z.number(),
})
export type ClassScore = z.infer<typeof ClassScore>

export const Confusion = z.object({ answer: z.string(), reply: z.string(), rows: z.number() })
export type Confusion = z.infer<typeof Confusion>

/** Keeping the rows whose confidence is at least `threshold` keeps the share `kept`, of which `accuracy` are right. */
export const CoveragePoint = z.object({ threshold: z.number(), kept: z.number(), accuracy: z.number() })
export type CoveragePoint = z.infer<typeof CoveragePoint>

/**
 * The temperature that calibrates a label's confidence, the expected calibration error that it leaves, and the accuracy
 * of the most confident half of the rows.
 */
export const Calibration = z.object({
  temperature: z.number(),
  error: z.number(),
  confident_half: z.number().optional(),
})
export type Calibration = z.infer<typeof Calibration>

export const MAX_WRONG_ROWS = 500

export const Results = z.object({
  kind: TaskKind,
  /** The checkpoint that was scored, and on how many held-out rows. */
  step: z.number(),
  rows: z.number(),
  /** The name of the metric that `sentence` gives. */
  headline: z.string(),
  /** The result in one plain sentence. */
  sentence: z.string(),
  /** What qualifies it, such as that a good prompt does as well, or that these rows also chose the checkpoint. */
  notes: z.array(z.string()),
  before: TaskScores.nullable(),
  after: TaskScores,
  baselines: z.array(Baseline),
  /** Every label that a reply may be. Empty for other kinds of task. */
  labels: z.array(z.string()),
  /** By label or by field, worst first. */
  classes: z.array(ClassScore),
  /** Commonest first. */
  confusions: z.array(Confusion),
  coverage: z.array(CoveragePoint),
  calibration: Calibration.nullable(),
  /** The first `MAX_WRONG_ROWS` of the `wrong_rows` wrong rows, most confident first. */
  wrong: z.array(ScoredRow),
  wrong_rows: z.number(),
})
export type Results = z.infer<typeof Results>
