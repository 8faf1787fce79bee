/** The calls of a distributed run. Rank 0 is the leader: it makes every decision, and calls the followers over MPI. */
import { z } from 'zod'
import type { CallMap } from '../protocol'
import { Recipe } from '../recipe'
import { TemplateSettings } from '../template-settings'
import { CriticStart } from './critic'

/**
 * Hashes of the recipe and the data that a rank was started with, to detect ranks that disagree. Each is null when the
 * rank has none, as in a resumed run.
 */
export const InputHashes = z.object({ recipe: z.string().nullable(), data: z.string().nullable() })
export type InputHashes = z.infer<typeof InputHashes>

/** What the leader's host adds to a training job. `size` is the number of ranks. `model` is null for a forecaster. */
export const ProcessGroup = z.object({
  size: z.int().min(2),
  claims: InputHashes,
  model: z.object({ sha256: z.string(), source: z.string(), quant: z.string() }).nullable(),
  /** Every rank writes its prompts with these. */
  template: TemplateSettings.optional(),
})
export type ProcessGroup = z.infer<typeof ProcessGroup>

/** The description of the job that the leader sends to each follower before training. */
export const JobDescription = ProcessGroup.extend({ recipe: Recipe })
export type JobDescription = z.infer<typeof JobDescription>

const Nothing = z.object({})
const TileName = z.string().regex(/^[\da-f]+$/)
/** Batches, metric sums, rollout requests and episodes are not validated, since both sides run the same release. */
const Opaque = z.unknown()

/**
 * Plays rollouts on another rank. `adapter` is a file on the receiver's machine, and `version` is its policy version.
 * Each update carries some finished episodes.
 */
export const play = {
  input: z.object({ requests: Opaque, adapter: z.string().nullable(), version: z.number(), temperature: z.number() }),
  update: Opaque,
  output: Nothing,
}

/** The calls that the leader's trainer makes to each follower's worker. */
export const rankCalls = {
  /** `version` is the leader's release of Whetstone, which must match the follower's. */
  brief: { input: JobDescription.extend({ version: z.string() }), output: Nothing },
  /** Writes one chunk of a file. `name` is relative to the follower's scratch folder. */
  write: {
    input: z.object({
      name: z.string().regex(/^\w[\w-]*(\/\w+)?\.\w+$/),
      offset: z.number(),
      data: z.instanceof(Uint8Array),
    }),
    output: Nothing,
  },
  /** Returns the names of those tiles whose features are not in the follower's cache. */
  missingFeatures: { input: z.array(TileName), output: z.array(TileName) },
  writeFeatures: { input: z.object({ name: TileName, values: z.instanceof(Float32Array) }), output: Nothing },
  /**
   * Sets up the learner. `train`, `start` and `critic` name files sent with `write`. `resume` is the step of a sent
   * checkpoint.
   */
  open: {
    input: z.object({
      train: z.string().nullable(),
      start: z.string().nullable(),
      critic: CriticStart.optional(),
      resume: z.number().nullable(),
    }),
    output: z.object({ warnings: z.array(z.string()) }),
  },
  /** This call, `accumulate` and `apply` run the follower's `Learner` methods of the same names (training/loop.ts). */
  batchStatistic: { input: z.object({ batch: Opaque }), output: Opaque },
  accumulate: {
    input: z.object({ batch: Opaque, totals: z.custom<Record<string, number>>().optional() }),
    output: Opaque,
  },
  /** Joins the all-reduce that sums the gradient across ranks. */
  sum: { input: Nothing, output: Nothing },
  apply: { input: z.object({ rate: z.number(), scale: z.number() }), output: Nothing },
  play,
  /** Deletes an adapter that was sent with `write`. */
  remove: { input: z.object({ name: z.string().regex(/^\w[\w-]*\.gguf$/) }), output: Nothing },
  /** Tells the follower that the run is over. */
  leave: { input: Nothing, output: Nothing },
} satisfies CallMap

/**
 * The call that a follower's host makes to its worker. It returns once the leader has sent `leave`. `folder` receives
 * the files that the leader sends.
 */
export const followerCalls = {
  follow: { input: z.object({ folder: z.string(), size: z.int() }), output: Nothing },
} satisfies CallMap

/** The calls that a follower's worker makes to its own host. */
export const followerHostCalls = {
  /** Returns this rank's own recipe, paths and threads. It fails when the rank's recipe, data or model differs. */
  brief: {
    input: JobDescription,
    output: z.object({ recipe: Recipe, model: z.string(), compared: z.string(), threads: z.int() }),
  },
  play,
} satisfies CallMap
