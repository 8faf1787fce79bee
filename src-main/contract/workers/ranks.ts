/** A run on several ranks. The first leads: it makes every decision, and calls the others over MPI. */
import { z } from 'zod'
import type { CallMap } from '../protocol'
import { Recipe } from '../recipe'

/** The SHA-256 of what a rank was started with. Null where it has none, as when a run is resumed. */
export const Claims = z.object({ recipe: z.string().nullable(), data: z.string().nullable() })
export type Claims = z.infer<typeof Claims>

/** What the leader's host adds to a job. A forecaster has no model. */
export const ProcessGroup = z.object({
  size: z.int().min(2),
  claims: Claims,
  model: z.object({ sha256: z.string(), source: z.string(), quant: z.string() }).nullable(),
})
export type ProcessGroup = z.infer<typeof ProcessGroup>

export const Briefing = ProcessGroup.extend({ recipe: Recipe })
export type Briefing = z.infer<typeof Briefing>

const Nothing = z.object({})
/** Batches, tallies, slots and episodes pass as they are, between copies of one program. */
const Opaque = z.unknown()

/** `adapter` is a file on the machine of whoever gets the call. Each update is some episodes that have ended. */
export const play = {
  input: z.object({ requests: Opaque, adapter: z.string().nullable(), version: z.number(), temperature: z.number() }),
  update: Opaque,
  output: Nothing,
}

/** What the leader's trainer asks of each other rank's. */
export const rankCalls = {
  brief: { input: Briefing.extend({ version: z.string() }), output: Nothing },
  /** Writes a piece of a file, by its name in the rank's own folder. */
  write: {
    input: z.object({
      name: z.string().regex(/^\w[\w-]*(\/\w+)?\.\w+$/),
      offset: z.number(),
      data: z.instanceof(Uint8Array),
    }),
    output: Nothing,
  },
  /** Each is the name of what has been written. */
  open: {
    input: z.object({ train: z.string().nullable(), start: z.string().nullable(), resume: z.number().nullable() }),
    output: z.object({ warnings: z.array(z.string()) }),
  },
  batchStatistic: { input: z.object({ batch: Opaque }), output: Opaque },
  accumulate: { input: z.object({ batch: Opaque, batchMean: z.number().optional() }), output: Opaque },
  /** Takes part in summing the gradient. */
  sum: { input: Nothing, output: Nothing },
  apply: { input: z.object({ rate: z.number(), scale: z.number() }), output: Nothing },
  play,
  remove: { input: z.object({ name: z.string().regex(/^\w[\w-]*\.gguf$/) }), output: Nothing },
  leave: { input: Nothing, output: Nothing },
} satisfies CallMap

/** It returns when the leader has dismissed it. `folder` is for what the leader sends. */
export const followerCalls = {
  follow: { input: z.object({ folder: z.string(), size: z.int() }), output: Nothing },
} satisfies CallMap

/** What a follower asks of its own host. */
export const followerHostCalls = {
  /** It fails when this rank was started with something else. */
  brief: {
    input: Briefing,
    output: z.object({ recipe: Recipe, model: z.string(), compared: z.string(), threads: z.int() }),
  },
  play,
} satisfies CallMap
