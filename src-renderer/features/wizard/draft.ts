/** The wizard's answers so far. They are kept in the browser's storage, so that they outlive the window. */
import { builtInEnvironments } from '@contract/environments'
import { Cleaning } from '@contract/dataset'
import { GridSource } from '@contract/grid'
import { z } from 'zod'
import { Store } from '../../api/store'

export const steps = ['environment', 'data', 'model', 'settings'] as const
export type WizardStep = (typeof steps)[number]

const AgentDraft = z.object({
  kind: z.enum([...builtInEnvironments, 'module']),
  fields: z
    .object({
      environment: z.string(),
      mcp_config: z.string(),
      tools: z.array(z.string()),
      mcp_folder: z.string(),
      mcp_reset: z.string(),
    })
    .partial(),
})
export type AgentDraft = z.infer<typeof AgentDraft>

const Draft = z.object({
  version: z.literal(1),
  step: z.enum(steps),
  /** The ids of a dataset and of a model. Either may have been removed since. */
  dataset: z.string().nullable(),
  model: z.string().nullable(),
  /** The run to go on from, which takes the place of the model. */
  from: z.string().nullable().default(null),
  /** The latest run that was started as an agent's warm start. */
  warmStart: z.string().nullable().default(null),
  /** The hash of the latest data, which stays while another file is chosen or it is read in another way. */
  file: z.string().nullable().default(null),
  /** Null unless an agent is being trained. */
  agent: AgentDraft.nullable().default(null),
  /** Null unless a forecaster is being trained. It takes the place of the dataset and the model. */
  grid: GridSource.nullable().default(null),
  clean: z.array(Cleaning).default([]),
  /** The table of tasks that are being written, as typed. */
  tasks: z.array(z.object({ prompt: z.string(), calls: z.string(), answer: z.string() })).default([]),
  /** Recipe fields that the person changed, as they were typed. */
  settings: z.record(z.string(), z.string()),
})
export type Draft = z.infer<typeof Draft>

const key = 'whetstone.draft'

function load(): Draft {
  try {
    return Draft.parse(JSON.parse(localStorage.getItem(key) ?? ''))
  } catch {
    return Draft.parse({ version: 1, step: 'data', dataset: null, model: null, settings: {} })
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
