import { z } from 'zod'

/** What clean-up can delete. None of it is needed to chat with, export or resume a run. */
export const Reclaimable = z.enum(['leftovers', 'checkpoints', 'datasets'])
export type Reclaimable = z.infer<typeof Reclaimable>

export const reclaimableWords: Record<Reclaimable, { name: string; text: string }> = {
  leftovers: {
    name: 'Leftovers',
    text: 'Downloads that are unfinished or have been converted, and half-written files.',
  },
  checkpoints: {
    name: 'Earlier checkpoints',
    text: 'Those of finished runs. Each keeps the one that chat and export use.',
  },
  datasets: {
    name: 'Unused data',
    text: 'Copies of files that no run has trained on, once a day old. Your own files stay.',
  },
}

export const Stored = z.enum(['models', 'runs', 'datasets', 'exports', 'other'])

export const Preferences = z.object({
  home: z.string(),
  /** The folder that the next start will use, when it is another. */
  next_home: z.string().nullable(),
  /** False when `WHETSTONE_HOME` decides it. */
  can_choose_home: z.boolean(),
  /** In bytes. */
  used: z.record(Stored, z.number()),
  clutter: z.record(Reclaimable, z.number()),
  /** Where the hub's token is kept. No call gives the token itself. */
  token: z.enum(['environment', 'keychain', 'file']).nullable(),
})
export type Preferences = z.infer<typeof Preferences>
