import { z } from 'zod'

/** The kinds of file that clean-up can delete. None is needed to chat with, export or resume a run. */
export const Reclaimable = z.enum(['leftovers', 'checkpoints', 'datasets', 'features'])
export type Reclaimable = z.infer<typeof Reclaimable>

/** The name and the description that the user is shown for each kind. */
export const reclaimableLabels: Record<Reclaimable, { name: string; text: string }> = {
  leftovers: {
    name: 'Leftovers',
    text: 'Downloads that are unfinished or have been converted, unfinished predictions, and half-written files.',
  },
  checkpoints: {
    name: 'Earlier checkpoints',
    text: 'Those of finished runs. Each keeps the one that chat and export use.',
  },
  datasets: {
    name: 'Unused data',
    text: 'Copies of files that no run has trained on, once a day old. Your own files stay.',
  },
  features: {
    name: 'Encoded pictures',
    text: 'What models have made of pictures, while no run is training. It is made again when it is needed.',
  },
}

/** The categories that the home's disk usage is broken down into. */
export const Stored = z.enum(['models', 'runs', 'datasets', 'exports', 'other'])

/** A file or a folder in the home's exports. */
export const SavedExport = z.object({
  name: z.string(),
  path: z.string(),
  /** The files that lie beside it and go with it, such as its model card. `bytes` includes them. */
  companions: z.array(z.string()),
  bytes: z.number(),
  saved_at: z.iso.datetime(),
})
export type SavedExport = z.infer<typeof SavedExport>

export const Preferences = z.object({
  /** The folder in which Whetstone stores everything. */
  home: z.string(),
  /** The home folder that the next start will use, or null when it stays the same. */
  next_home: z.string().nullable(),
  /** False when `WHETSTONE_HOME` decides it. */
  can_choose_home: z.boolean(),
  /** The bytes that each category takes. */
  used: z.record(Stored, z.number()),
  /** The bytes that clean-up would free, for each kind. */
  clutter: z.record(Reclaimable, z.number()),
  /** Where the Hugging Face token is kept, or null when there is none. No call returns the token itself. */
  token: z.enum(['environment', 'keychain', 'file']).nullable(),
})
export type Preferences = z.infer<typeof Preferences>
