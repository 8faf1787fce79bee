import { z } from 'zod'
import { Progress } from '../progress'
import type { CallMap } from '../protocol'
import { Recipe } from '../recipe'
import { Estimate, Evaluation, ExportCheck, ExportFormat, Score, Step } from '../run'
import { DeviceInfo, Problem } from '../system'

/** The GGUF file to load, and where to compute. */
const Engine = Recipe.pick({ device: true, kernels: true }).extend({ model: z.string(), threads: z.int().min(1) })
export type Engine = z.infer<typeof Engine>

/** `train` and `eval` are token files. */
const Job = z.object({ engine: Engine, recipe: Recipe, train: z.string(), eval: z.string().nullable() })
export type Job = z.infer<typeof Job>

export const TrainUpdate = z.discriminatedUnion('event', [
  z.object({ event: z.literal('ready'), total_steps: z.number(), device: z.string(), kernels: z.string() }),
  z.object({ event: z.literal('progress'), progress: Progress }),
  z.object({ event: z.literal('step'), step: Step }),
  /** The first is at step 0, and the last is of the final adapter. */
  z.object({ event: z.literal('evaluation'), evaluation: Evaluation }),
  /** Sent once the adapter is safely on disk. */
  z.object({ event: z.literal('checkpoint'), step: z.number(), adapter: z.string() }),
  z.object({ event: z.literal('warning'), message: z.string() }),
])
export type TrainUpdate = z.infer<typeof TrainUpdate>

export const trainerCalls = {
  /** Cancelling saves the adapter as of the last whole step, scores it, and returns `stopped`. */
  train: {
    input: Job.extend({ checkpoints: z.string() }),
    update: TrainUpdate,
    output: z.object({ status: z.enum(['finished', 'stopped']) }),
  },
  estimate: { input: Job, output: Estimate },
  evaluate: {
    input: z.object({ engine: Engine, tokens: z.string(), adapter: z.string().nullable() }),
    update: Progress,
    output: Score,
  },
  /** Writes `out` whole or not at all, and only after the written file has scored as the trained adapter does. */
  export: {
    input: z.object({ engine: Engine, format: ExportFormat, adapter: z.string(), tokens: z.string(), out: z.string() }),
    update: Progress,
    output: ExportCheck.omit({ held_out: true }),
  },
  probe: {
    input: z.object({}),
    output: z.object({ devices: z.array(DeviceInfo), kernels: z.string(), problems: z.array(Problem) }),
  },
} satisfies CallMap
