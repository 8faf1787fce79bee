/** What the dataset page shows. */
import { z } from 'zod'
import { DataRow, Place, Rejection } from './dataset'

const listOf = <Item extends z.ZodType>(item: Item) => z.object({ count: z.number(), first: z.array(item) })
const Repeat = Place.extend({ of: Place })

export const DataReport = z.object({
  usable: z.number(),
  held_out: z.number(),
  truncated: z.number(),
  tokens: z.object({ total: z.number(), trained: z.number() }),
  /** Where rows are cut off, and how many rows there are of each length before that. Both are in tokens. */
  limit: z.number(),
  lengths: z.array(z.object({ from: z.number(), to: z.number(), count: z.number() })),
  rejected: listOf(Rejection),
  duplicates: listOf(Repeat),
  /** Held-out rows that ask what a training row does. */
  leaks: listOf(Repeat),
  notes: z.array(z.string()),
})
export type DataReport = z.infer<typeof DataReport>

export const ShownRow = Place.extend({
  content: DataRow,
  /** As the model is given it. */
  examples: z.array(
    z.object({
      tokens: z.number(),
      unwanted: z.boolean(),
      spans: z.array(z.object({ text: z.string(), trained: z.boolean() })),
    }),
  ),
  truncated: z.boolean(),
  /** Why the model cannot be trained on it. */
  problem: z.string().nullable(),
})
export type ShownRow = z.infer<typeof ShownRow>
