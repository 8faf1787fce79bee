import { z } from 'zod'
import { Picture } from '../picture'
import type { CallMap } from '../protocol'

export const pictureCalls = {
  /** Checks a picture for a message. `path` is a file or a `data:` URL, and `keep` copies a file into the home. */
  'pictures.add': {
    input: z.object({ path: z.string(), name: z.string().optional(), keep: z.boolean().default(false) }),
    output: Picture,
  },
  /** A copy whose longest edge is at most `size` pixels, as a `data:` URL. It fails if the file is gone or changed. */
  'pictures.thumbnail': {
    input: z.object({ picture: Picture, size: z.int().min(16).max(2048) }),
    output: z.object({ url: z.string() }),
  },
} satisfies CallMap
