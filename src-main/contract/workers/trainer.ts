import { z } from 'zod'
import { BenchRequest, BenchResult } from '../bench'
import { CheckpointState } from '../checkpoint'
import { ExportCheck, ExportFormat, PromptCheck } from '../export'
import { Picture, Vision } from '../picture'
import { Progress } from '../progress'
import type { CallMap } from '../protocol'
import { Recipe } from '../recipe'
import { Estimate, Evaluation, LossScore, Measures, Score, Step } from '../run'
import { DeviceInfo, Problem } from '../system'
import { TemplateSettings } from '../template-settings'
import { PromptSample, TrainedPrompts } from '../trained-prompts'
import { CriticStart } from './critic'
import { play, ProcessGroup } from './ranks'

/** The GGUF file to load, and where to compute. */
export const Engine = Recipe.pick({ device: true, kernels: true }).extend({
  model: z.string(),
  threads: z.int().min(1),
})
export type Engine = z.infer<typeof Engine>

/** What a run has trained: an adapter for the engine's model, or a whole model of the same shape. */
export const Trained = z.object({ tuning: Recipe.shape.tuning.unwrap(), path: z.string() })
export type Trained = z.infer<typeof Trained>

/** The files that llama.cpp must load: the base model with any adapter, or a fully tuned model alone. */
export function samplerFiles(model: string, trained: Trained | null): { model: string; adapter: string | null } {
  return trained?.tuning === 'full' ? { model: trained.path, adapter: null } : { model, adapter: trained?.path ?? null }
}

/** A teacher's GGUF file, and its trained weights if it is a run. */
export const Teacher = z.object({ model: z.string(), trained: Trained.nullable() })
export type Teacher = z.infer<typeof Teacher>

/**
 * The starting point of a run. `start` is the adapter that it continues from, if any. The model with that adapter is
 * also the reference policy of a preference method.
 */
const Stage = z.object({
  engine: Engine,
  recipe: Recipe,
  start: z.string().nullable(),
  vision: Vision.optional(),
  teacher: Teacher.optional(),
})
export type Stage = z.infer<typeof Stage>

/** A starting point and its data. `train`, `eval` and `variations` are the paths of token files. */
const Job = Stage.extend({ train: z.string(), eval: z.string().nullable(), variations: z.string().optional() })
export type Job = z.infer<typeof Job>

export const TrainJob = Job.extend({
  /** The folder that checkpoints are written in. */
  checkpoints: z.string(),
  /** The step of the checkpoint to resume from, which the host has verified. Null to start from the beginning. */
  resume: z.number().nullable(),
  hashes: CheckpointState.shape.hashes,
  /** The folder for snapshots, which are temporary copies of the weights for samplers to load. */
  snapshots: z.string(),
  /** The path of a marker file, which exists once the model's logits have been checked against llama.cpp's. */
  compared: z.string(),
  /** Set when the method's critic starts from the reward model. */
  critic: CriticStart.optional(),
  /** Set when the run was started by an MPI launcher. */
  processGroup: ProcessGroup.optional(),
})
export type TrainJob = z.infer<typeof TrainJob>

/** The training job of an agent. It has no token files: the trainer fetches its batches through `rolloutCalls`. */
const AgentJob = TrainJob.omit({ train: true, eval: true }).extend({
  steps: z.number(),
  steps_in_epoch: z.number(),
  /** Whether the run has held-out tasks to evaluate on. */
  held_out: z.boolean(),
})
export type AgentJob = z.infer<typeof AgentJob>

/** The token files for a teacher to go through. `engine` has the student's model, of which only the header is read. */
const TeachJob = Job.extend({ teacher: Teacher })
export type TeachJob = z.infer<typeof TeachJob>

const TeacherCost = z.object({ seconds: z.number(), mb: z.number() })
export type TeacherCost = z.infer<typeof TeacherCost>

/** `usual` is the default learning rate, from which the trials start. */
const ProbeJob = Job.extend({ usual: z.number() })
export type ProbeJob = z.infer<typeof ProbeJob>

/** `loss` is null when the trial diverged or harmed the model. */
const RateTrial = z.object({ rate: z.number(), loss: z.number().nullable() })
export type RateTrial = z.infer<typeof RateTrial>

/** Computes the loss on the token file `tokens`. `trained` is null to score a model that has no run. */
const ScoreJob = Stage.extend({ tokens: z.string(), trained: Trained.nullable() })
export type ScoreJob = z.infer<typeof ScoreJob>

const ExportJob = ScoreJob.extend({
  trained: Trained,
  format: ExportFormat.exclude(['ollama', 'safetensors']),
  out: z.string(),
  /** The base model's repository on the hub, or its source when it has none. */
  base: z.string(),
  /** The exported mmproj, which has been written already. */
  mmproj: z.string().optional(),
  /** Where transformers holds the text model, if only the model's mmproj shows that it is part of a multimodal one. */
  text_module: z.string().optional(),
  /** The chat template to put in a merged model. */
  template: z.string().optional(),
  /** The token id that ends a reply, when the model's GGUF does not mark it as an end of generation. */
  ending: z.number().optional(),
})
export type ExportJob = z.infer<typeof ExportJob>

/** Describes how a run built its prompts. `model` is the file that it was trained on. */
const TemplateJob = TrainedPrompts.pick({ system: true, tools: true }).extend({
  model: z.string(),
  recipe: Recipe,
  ...TemplateSettings.shape,
  /** For an Ollama export, the name of the model file beside the Modelfile. */
  ollama: z.string().optional(),
})
export type TemplateJob = z.infer<typeof TemplateJob>

/** `exported` is a merged model, or else the file of a chat template that goes with `model`. */
const PromptJob = TemplateJob.extend({
  samples: z.array(PromptSample),
  exported: z.union([z.object({ model: z.string() }), z.object({ template: z.string() })]),
})
export type PromptJob = z.infer<typeof PromptJob>

/** The events that a worker sends to its host while it trains. */
export const TrainUpdate = z.discriminatedUnion('event', [
  z.object({ event: z.literal('ready'), total_steps: z.number(), device: z.string(), kernels: z.string() }),
  z.object({ event: z.literal('progress'), progress: Progress }),
  z.object({ event: z.literal('step'), step: Step }),
  z.object({ event: z.literal('evaluation'), evaluation: Evaluation }),
  /** Sent once a checkpoint is safely on disk. `sha256` is the hash of its state file, which has the other files'. */
  z.object({ event: z.literal('checkpoint'), step: z.number(), sha256: z.string(), last_good: z.number() }),
  /** The run is about to fail, and no checkpoint after `last_good` can be trusted. */
  z.object({ event: z.literal('diverged'), last_good: z.number() }),
  /** Weights to make sample replies with. The host deletes the file afterwards. */
  z.object({ event: z.literal('snapshot'), step: z.number(), trained: Trained }),
  z.object({ event: z.literal('warning'), message: z.string() }),
])
export type TrainUpdate = z.infer<typeof TrainUpdate>

/**
 * One turn of an episode, as token ids to train on. `sampled` has the sampler's log-probability of each of `tokens`. It
 * is null when the turn was sampled from a different prompt, one with a hint.
 */
export const TrainedTurn = z.object({
  prompt: z.array(z.number()),
  tokens: z.array(z.number()),
  sampled: z.array(z.number()).nullable(),
  /** In on-policy distillation, the trainer adds the teacher's log-probability of each of `tokens`. */
  taught: z.array(z.number()).optional(),
  valid: z.boolean(),
  reward: z.number(),
})
export type TrainedTurn = z.infer<typeof TrainedTurn>

/** One training sample: an episode with its advantage, or a pair of a better and a worse episode. */
export const Experience = z.object({ episodes: z.array(z.array(TrainedTurn)), advantage: z.number() })
export type Experience = z.infer<typeof Experience>

/** Compares `trained` with the stage's teacher, or else with its start, on the turns of some episodes. */
const KlJob = Stage.extend({ trained: Trained, episodes: Experience.shape.episodes })
export type KlJob = z.infer<typeof KlJob>

export const AgentBatch = z.object({
  experiences: z.array(Experience),
  /** The pictures that the experiences' tiles come from, in case the cache has lost their features. */
  pictures: z.array(Picture).optional(),
  /** The total length of the episodes' final conversations. It includes tied groups, which are not trained on. */
  tokens: z.number(),
  /** The metrics of all the episodes in this batch's round. */
  measures: Measures,
  /** True for the last batch of a round. A round samples episodes for some tasks, and then trains on them. */
  ends_round: z.boolean(),
  /** The total steps of the run. It is an estimate until the last round. */
  steps: z.number(),
})
export type AgentBatch = z.infer<typeof AgentBatch>

/** The calls that an agent's trainer makes to its host. Each `adapter` is a new file, which the host deletes. */
export const rolloutCalls = {
  /** Returns a step's batch. `adapter` has the weights that its round starts from, or is null if the host has them. */
  batch: { input: z.object({ step: z.number(), adapter: z.string().nullable() }), output: AgentBatch },
  /** Plays the held-out tasks with `adapter`. */
  score: { input: z.object({ step: z.number(), adapter: z.string() }), output: Score },
} satisfies CallMap

/** The calls of the worker that trains, scores and exports language models. */
export const trainerCalls = {
  /** Cancelling saves a checkpoint of the last whole step, and returns with `finished` false. */
  train: { input: TrainJob, update: TrainUpdate, output: z.object({ finished: z.boolean() }) },
  trainAgent: { input: AgentJob, update: TrainUpdate, output: z.object({ finished: z.boolean() }) },
  /** Forwards rollout requests to another rank, while an agent trains on several. */
  playOn: { ...play, input: play.input.extend({ rank: z.int() }) },
  /** It may be called while `trainAgent` is waiting for a score. */
  measureKl: { input: KlJob, output: z.object({ kl: z.number() }) },
  /** Chooses a rate for `learning_rate: auto`. */
  probeRate: { input: ProbeJob, update: Progress, output: z.object({ rate: z.number(), trials: z.array(RateTrial) }) },
  /** Writes the teacher's file beside each token file, or finishes it. `cut` counts its replies that were cut off. */
  teach: { input: TeachJob, update: Progress, output: z.object({ cut: z.number() }) },
  estimate: { input: Job, output: Estimate },
  estimateTeacher: { input: TeachJob, output: TeacherCost },
  evaluate: { input: ScoreJob, update: Progress, output: LossScore },
  /**
   * Writes `out` atomically, after reading the export back and scoring it. `read_back` has the export's weights in a
   * form that the engine loads, which may be another file next to `out`.
   */
  export: {
    input: ExportJob,
    update: Progress,
    output: ExportCheck.omit({ held_out: true }).extend({ read_back: Trained }),
  },
  /** Returns what an export needs to build a run's prompts. A run on raw text has no `template`. */
  exportTemplates: {
    input: TemplateJob,
    output: ExportJob.pick({ template: true, ending: true }).extend({
      modelfile: z.string().optional(),
      /** Set when the Modelfile cannot build every prompt as training did. */
      warning: z.string().optional(),
    }),
  },
  checkPrompts: { input: PromptJob, output: PromptCheck },
  bench: {
    input: BenchRequest.extend({ path: z.string(), threads: z.int().min(1) }),
    update: Progress,
    output: BenchResult.omit({ peak_mb: true }),
  },
  /** Lists this machine's devices, and anything that is missing. */
  probe: {
    input: z.object({}),
    output: z.object({ devices: z.array(DeviceInfo), kernels: z.string(), problems: z.array(Problem) }),
  },
} satisfies CallMap
