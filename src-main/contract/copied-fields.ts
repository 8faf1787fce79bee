import { z } from 'zod'

/** The strings of a JSON answer that are copied from the last message of the user, letter for letter. */
export const CopiedFields = z.object({
  /** Each has the keys that lead to a string, with null for any item of a list. */
  paths: z.array(z.array(z.string().nullable())),
  /** Whether a value never starts or ends inside a word, or with white space. */
  whole_words: z.boolean(),
})
export type CopiedFields = z.infer<typeof CopiedFields>
