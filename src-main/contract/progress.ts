import { z } from 'zod'

/** The progress of one stage of a long operation. `total` is null while it is unknown. */
export const Progress = z.object({
  label: z.string(),
  done: z.number(),
  total: z.number().nullable(),
  unit: z.enum(['bytes', 'rows', 'tensors', 'files', 'pictures', 'frames', 'forecasts', 'replies', 'steps']),
})
export type Progress = z.infer<typeof Progress>
