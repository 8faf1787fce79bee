/** The wizard's answers so far. They are kept in the browser's storage, so that they outlive the window. */
import { z } from 'zod'
import { Store } from '../../api/store'

export const steps = ['data', 'model', 'settings'] as const
export type WizardStep = (typeof steps)[number]

const Draft = z.object({
  version: z.literal(1),
  step: z.enum(steps),
  /** The ids of a dataset and of a model. Either may have been removed since. */
  dataset: z.string().nullable(),
  model: z.string().nullable(),
  /** The run to go on from, which takes the place of the model. */
  from: z.string().nullable().default(null),
  /** Recipe fields that the person changed, as they were typed. */
  settings: z.record(z.string(), z.string()),
})
export type Draft = z.infer<typeof Draft>

const key = 'whetstone.draft'

function load(): Draft {
  try {
    return Draft.parse(JSON.parse(localStorage.getItem(key) ?? ''))
  } catch {
    return { version: 1, step: 'data', dataset: null, model: null, from: null, settings: {} }
  }
}

export const draft = new Store(load())

export function updateDraft(change: Partial<Draft>): void {
  draft.set({ ...draft.get(), ...change })
  try {
    localStorage.setItem(key, JSON.stringify(draft.get()))
  } catch {
    // Storage is full or switched off. The draft still lasts as long as the page.
  }
}
