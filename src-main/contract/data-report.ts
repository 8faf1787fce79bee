/** What the dataset page shows. */
import { z } from 'zod'
import { Accounting, DataRow, Place, Rejection } from './dataset'

/** A total count, and the first few of the items counted. */
const listOf = <Item extends z.ZodType>(item: Item) => z.object({ count: z.number(), first: z.array(item) })
/** The location of a row, and in `of` the location of the row that it repeats. */
const Repeat = Place.extend({ of: Place })

/** Statistics of a dataset as tokenized for one model. `usable`, `held_out` and `truncated` count rows. */
export const DataReport = z.object({
  usable: z.number(),
  held_out: z.number(),
  truncated: z.number(),
  /** How many different pictures the usable rows have, if they have any. */
  pictures: z.number().optional(),
  /** `trained` counts the tokens that contribute to the loss. */
  tokens: z.object({ total: z.number(), trained: z.number() }),
  /** The length in tokens at which rows are truncated. */
  limit: z.number(),
  /** A histogram of the rows' lengths in tokens, before truncation. */
  lengths: z.array(z.object({ from: z.number(), to: z.number(), count: z.number() })),
  rejected: listOf(Rejection),
  duplicates: listOf(Repeat),
  /** Held-out rows with the same prompt as a training row. */
  leaks: listOf(Repeat),
  notes: z.array(z.string()),
  /** These cover the held-out file too. */
  ...Accounting.shape,
})
export type DataReport = z.infer<typeof DataReport>

/** One row for display, both as it was read and as it was tokenized. */
export const ShownRow = Place.extend({
  content: DataRow,
  /** The token sequences made from the row, such as the two sides of a pair. Empty when no model was named. */
  examples: z.array(
    z.object({
      tokens: z.number(),
      /** True for a reply that is labelled bad, as in KTO. */
      unwanted: z.boolean(),
      /** The decoded text, split wherever the loss mask changes. */
      spans: z.array(z.object({ text: z.string(), trained: z.boolean() })),
    }),
  ),
  truncated: z.boolean(),
  /** Why the model cannot be trained on this row, or null when it can. */
  problem: z.string().nullable(),
})
export type ShownRow = z.infer<typeof ShownRow>
