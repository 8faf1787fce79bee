import { z } from 'zod'
import { Recipe } from './recipe'

/** The real models whose dimensions a benchmark can imitate. */
export const Shape = z.enum(['smollm2-135m', 'lfm2-350m', 'qwen3.5-0.8b', 'gemma-2-2b', 'gemma-4-e2b', 'llama-3-8b'])
export type Shape = z.infer<typeof Shape>

const Length = z.int().min(1).max(65_536)

/** A benchmark of training. Each step trains on the same random tokens, in a model of random Q4_K_M weights. */
export const BenchRequest = z.object({
  ...Recipe.pick({ rank: true, device: true, kernels: true, threads: true, max_memory_mb: true }).shape,
  shape: Shape.default('smollm2-135m'),
  /** Overrides the number of layers that `shape` has. */
  layers: z.int().min(1).max(128).optional(),
  /**
   * The length of the row. For DPO, the chosen and rejected sequences are each this long, and share their first half.
   */
  tokens: z.int().min(8).max(131_072).default(512),
  /** Rows to train on in place of that one. Only their replies are trained, and for DPO each has two. */
  batch: z
    .array(z.object({ prompt: Length, reply: Length }))
    .min(1)
    .max(256)
    .optional(),
  method: z.enum(['sft', 'dpo']).default('sft'),
  steps: z.int().min(1).max(1000).default(3),
})
export type BenchRequest = z.output<typeof BenchRequest>

export const BenchResult = z.object({
  device: z.string(),
  kernels: z.string(),
  threads: z.number(),
  parameters: z.number(),
  /** The parameters of the adapter. */
  trained_parameters: z.number(),
  /** The duration of the fastest step. */
  seconds: z.number(),
  tokens_per_second: z.number(),
  /** GFLOP/s in the fastest step, counting only the frozen weights' matmuls, with no recomputation. */
  gflops: z.number(),
  loss: z.number().nullable(),
  peak_mb: z.number().nullable(),
  /** Peak GPU memory, measured as the largest drop in the device's free memory. Null on the CPU. */
  device_mb: z.number().nullable(),
  warnings: z.array(z.string()),
})
export type BenchResult = z.infer<typeof BenchResult>

/** A suggested model and settings, chosen so that training fits in the time that the user has. */
export const Proposal = z.object({
  source: z.string(),
  name: z.string(),
  /** False when the model has to be downloaded first. */
  added: z.boolean(),
  epochs: z.number(),
  /** Set when even one epoch over all the rows would take too long. */
  max_rows: z.number().optional(),
  /** The estimated training time. */
  seconds: z.number(),
})
export type Proposal = z.infer<typeof Proposal>
