import { z } from 'zod'
import { Recipe } from './recipe'

export const Shape = z.enum(['smollm2-135m', 'gemma-2-2b', 'llama-3-8b'])
export type Shape = z.infer<typeof Shape>

/** Steps of one row of random tokens, on random weights in Q4_K_M. */
export const BenchRequest = z.object({
  ...Recipe.pick({ rank: true, device: true, kernels: true, threads: true, max_memory_mb: true }).shape,
  shape: Shape.default('smollm2-135m'),
  /** In the place of the shape's own number. */
  layers: z.int().min(1).max(128).optional(),
  /** The two sides of a pair are each this long, and share their first half. */
  tokens: z.int().min(8).max(131_072).default(512),
  method: z.enum(['sft', 'dpo']).default('sft'),
  steps: z.int().min(1).max(1000).default(3),
})
export type BenchRequest = z.output<typeof BenchRequest>

export const BenchResult = z.object({
  device: z.string(),
  kernels: z.string(),
  threads: z.number(),
  parameters: z.number(),
  /** Of the fastest step. */
  seconds: z.number(),
  tokens_per_second: z.number(),
  /** The arithmetic of the frozen weights, forward and back once, over that time. */
  gflops: z.number(),
  loss: z.number().nullable(),
  peak_mb: z.number().nullable(),
  /** The most that a GPU's free memory fell by. */
  device_mb: z.number().nullable(),
  warnings: z.array(z.string()),
})
export type BenchResult = z.infer<typeof BenchResult>

/** A model and the settings that make good use of the time that a person has. */
export const Proposal = z.object({
  source: z.string(),
  name: z.string(),
  /** False when it has to be downloaded first. */
  added: z.boolean(),
  epochs: z.number(),
  /** Given when not even one pass fits. */
  max_rows: z.number().optional(),
  seconds: z.number(),
})
export type Proposal = z.infer<typeof Proposal>
