/** The schemas of a run: its status, its metrics and its estimate. */
import { z } from 'zod'
import { Rejection } from './dataset'
import { Failure } from './errors'
import { Method } from './methods'
import { type MetricName, metricNames } from './metrics'
import { Picture } from './picture'
import { Progress } from './progress'
import { Recipe } from './recipe'
import { RewardScale } from './reward-model'
import { RoleModel } from './roles'
import { rankingMetric } from './scoring-recipe'
import { ChannelScore } from './skill'
import { SuitedDefaults } from './suited-defaults'
import { TaskKind } from './task'
import { Baseline, PairScores } from './task-metrics'
import { TemplateSettings } from './template-settings'

/**
 * A `stopped` or `paused` run was asked to end, and saved a checkpoint first. A stopped run is also evaluated on its
 * held-out data. An `interrupted` run lost its host, which was killed or crashed.
 */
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

/**
 * The metrics that only some methods report. Each is a mean over a step or an evaluation. In a preference method, a
 * reply's reward is the implicit one: beta * log(policy probability / reference probability).
 */
export const Measures = z
  .object({
    /** The share of pairs whose chosen reply has the higher reward. */
    accuracy: z.number(),
    /** The chosen reply's reward minus the rejected reply's. */
    margin: z.number(),
    chosen_reward: z.number(),
    rejected_reward: z.number(),
    /**
     * An estimate of the KL divergence of the policy from the reference. In RL, it is in nats per token. In
     * distillation, it is that between the student and the teacher, also per token.
     */
    kl: z.number(),
    ...metricShape,
    /** The share of groups whose episodes all got about the same reward, and so give no learning signal. */
    tied: z.number(),
    /** How many policy versions behind the trainer the sampler was when it sampled a turn. */
    staleness: z.number(),
    /** The absolute difference between the trainer's and the sampler's log-probability of a token. */
    mismatch: z.number(),
    /** The share of tokens whose gradient was zeroed by clipping the importance ratio. */
    clipped: z.number(),
    /** A critic's loss for each token, before `value_weight`. */
    value_loss: z.number(),
    /** The share of the variance of the rewards to come that a critic predicted. It is at most 1, and can be negative. */
    explained_variance: z.number(),
  })
  .partial()
export type Measures = z.infer<typeof Measures>

/**
 * A held-out loss. `loss` is the mean per trained token, or per row under a preference method. A reward model also has
 * the fields of `PairScores`.
 */
export const LossScore = Measures.extend({
  loss: z.number(),
  trained_tokens: z.number(),
  ...PairScores.partial().shape,
})
export type LossScore = z.infer<typeof LossScore>

/**
 * The result of an evaluation, for any kind of run. An agent has a `reward` instead of a `loss`. A forecaster also has
 * `rmse` and `persistence_rmse` one step ahead, and `channels`, which has the errors by channel and lead time. A
 * model that was scored on its task has `metrics`, of which the first is the headline, and their `intervals`,
 * measured on `scored_rows` rows.
 */
export const Score = LossScore.extend({
  rmse: z.number(),
  persistence_rmse: z.number(),
  channels: z.array(ChannelScore),
}).partial()
export type Score = z.infer<typeof Score>

/**
 * The number that ranks checkpoints: the loss, or the negated reward of an agent, or the negated `best_metric` of
 * `recipe`. Lower is better, and a score that lacks that metric comes last.
 */
export function selectionMetric({ loss, reward, metrics }: Score, recipe?: Recipe): number {
  const name = recipe && rankingMetric(recipe)
  if (name !== undefined) return metrics?.[name] === undefined ? Number.MAX_VALUE : -metrics[name]
  return loss ?? -reward!
}

/** One optimizer update. Steps count from 1. */
export const Step = Measures.extend({
  step: z.number(),
  /** Null, as is `grad_norm`, when it was not finite and the update was skipped. */
  loss: z.number().nullable(),
  learning_rate: z.number(),
  grad_norm: z.number().nullable(),
  /** The prompt and answer tokens in this step's batch. For a forecaster, it is the number of windows. */
  tokens: z.number(),
  /** How long this step took. */
  seconds: z.number(),
})
export type Step = z.infer<typeof Step>

/** A held-out score, taken after `step` updates. */
export const Evaluation = Score.extend({ step: z.number() })
export type Evaluation = z.infer<typeof Evaluation>

/** The model's replies to the run's sample prompts, after `step` updates. */
export const Sampling = z.object({
  step: z.number(),
  replies: z.array(z.object({ prompt: z.string(), pictures: z.array(Picture).optional(), reply: z.string() })),
})
export type Sampling = z.infer<typeof Sampling>

/** How the rows of a run's data were split, truncated and dropped. */
export const DataSummary = z.object({
  train_rows: z.number(),
  eval_rows: z.number(),
  /** How many rows were cut at `max_length` and still have tokens to train on. */
  truncated: z.number(),
  /** How many rows were left out. `rejected` lists the first of them. */
  dropped: z.number(),
  rejected: z.array(Rejection),
  /** How many different pictures the rows hold, if any. */
  pictures: z.number().optional(),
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
  /** The run's id, such as `run-0a1b2c3d4e`. */
  run: z.string(),
  name: z.string(),
  status: RunStatus,
  recipe: Recipe,
  model_id: z.string(),
  model_name: z.string(),
  /** The other models that the run uses, such as its reward model. */
  roles: z.array(RoleModel),
  /** What the scores of its reward model are shifted and scaled by. Null until that has been measured. */
  reward_scale: RewardScale.nullable(),
  /** What the run is doing when it is not taking steps. */
  progress: Progress.nullable(),
  /** True once the run has been asked to stop or to pause. */
  stop_requested: z.boolean(),
  data: DataSummary.nullable(),
  /** How many steps have been taken. `total_steps` is null until the trainer has started. */
  steps: z.number(),
  total_steps: z.number().nullable(),
  /** The sum of the steps' `tokens`. */
  tokens: z.number(),
  /** The time spent in training steps, without held-out evaluation. */
  seconds: z.number(),
  peak_mb: z.number().nullable(),
  device: z.string().nullable(),
  kernels: z.string().nullable(),
  /** The held-out score before the first step. */
  before: Score.nullable(),
  /** The held-out score of `checkpoint`, set when the run ends. */
  after: Score.nullable(),
  /** The kind of task that was found in the data. Null for a method that has none, and in an earlier release's run. */
  task: TaskKind.nullable(),
  /** How simpler ways of doing the task score on the same rows as `after`. Set when the run has been scored. */
  baselines: z.array(Baseline),
  /** The steps that have a checkpoint, in ascending order. */
  checkpoints: z.array(z.number()),
  /** The step of the checkpoint that chat and export use: the newest, or the best when the recipe keeps the best. */
  checkpoint: z.number().nullable(),
  /** The step that each resume continued from. */
  resumes: z.array(z.number()),
  warnings: z.array(z.string()),
  failure: Failure.nullable(),
  legacy_prompts: TemplateSettings.shape.legacy_prompts,
  created_at: z.iso.datetime(),
  ended_at: z.iso.datetime().nullable(),
})
export type Run = z.infer<typeof Run>

/** Whether a run ended early and can continue. A run that diverged cannot, since it would only diverge again. */
export function isResumable({ status, failure }: Run): boolean {
  return !isActive(status) && status !== 'finished' && failure?.code !== 'diverged'
}

/** Whether a run is scored on its task when it ends, and so will have results. */
export function isScoredOnTask({ task, data, recipe }: Pick<Run, 'task' | 'data' | 'recipe'>): boolean {
  const wantsNone = recipe.metrics?.length === 0 && rankingMetric(recipe) === undefined
  return task !== null && (data?.eval_rows ?? 0) > 0 && !wantsNone
}

/** Splits `RUN@STEP`, which names one checkpoint of a run. A plain run id has no `step`. */
export function parseRunName(name: string): { id: string; step?: number } {
  const [, id, step] = /^(run-\w+)@(\d{1,15})$/.exec(name) ?? []
  return id ? { id, step: Number(step) } : { id: name }
}

/** A run's time series: its training steps, its held-out scores and its sample replies. */
export const Measurements = z.object({
  metrics: z.array(Step),
  evaluations: z.array(Evaluation),
  samples: z.array(Sampling),
})
export type Measurements = z.infer<typeof Measurements>

export const RunDetail = Run.extend({
  ...Measurements.shape,
  /** The chain of runs that this one continues through `from`, earliest first, as far back as they still exist. */
  lineage: z.array(Run.pick({ run: true, name: true }).extend({ method: Method })),
})
export type RunDetail = z.infer<typeof RunDetail>

/** The predicted length, peak memory and duration of a run. */
export const Estimate = z.object({
  steps: z.number(),
  estimated_mb: z.number(),
  estimated_seconds: z.number(),
  /** With `learning_rate: auto`, the part of that time that trying rates takes. */
  probing_seconds: z.number().optional(),
  /** The part of that time that encoding pictures takes. Those that an earlier run has encoded take none. */
  encoding_seconds: z.number().optional(),
  /** In distillation, the part of that time that the teacher takes. */
  teaching_seconds: z.number().optional(),
  /** For a run that is scored on its task: the part of that time that scoring takes, and the rows that it covers. */
  scoring_seconds: z.number().optional(),
  scored_rows: z.number().optional(),
  /** The defaults that suit this model and this data. The recipe's own values take their place. */
  defaults: SuitedDefaults.optional(),
  device: z.string(),
  /** Says when a GPU could not be used or the run will not fit in memory, and what to change. */
  warnings: z.array(z.string()),
})
export type Estimate = z.infer<typeof Estimate>
