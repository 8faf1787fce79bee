/** The wizard's answers so far. They are saved in localStorage, so that they survive closing the window. */
import { builtInEnvironments } from '@contract/environments'
import { Cleaning } from '@contract/dataset'
import { GridSource } from '@contract/grid'
import { z } from 'zod'
import { SavedStore } from '../../api/saved-store'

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

/** The recipe fields that the user changed, as they were typed. */
const Settings = z.record(z.string(), z.string())

const Draft = z.object({
  version: z.literal(1),
  step: z.enum(steps),
  /** The ids of the chosen dataset and model. Either may have been removed since it was chosen. */
  dataset: z.string().nullable(),
  model: z.string().nullable(),
  /** The id of the run to continue from. When set, it is used instead of `model`. */
  from: z.string().nullable().default(null),
  /** The latest run that was started as an agent's warm start. */
  warmStart: z.string().nullable().default(null),
  /**
   * The SHA-256 of the last dataset chosen, used to detect a change of data. It is kept while the user is picking a
   * file, and is the same when that file is read with other options.
   */
  file: z.string().nullable().default(null),
  /** Null unless an agent is being trained. */
  agent: AgentDraft.nullable().default(null),
  /** The agent that was being set up when the wizard turned to something else, with its tasks, settings and start. */
  shelved: z
    .object({
      agent: AgentDraft,
      dataset: z.string().nullable(),
      settings: Settings,
      from: z.string().nullable().default(null),
    })
    .nullable()
    .default(null),
  /** Null unless a forecaster is being trained. When set, it is used instead of `dataset` and `model`. */
  grid: GridSource.nullable().default(null),
  clean: z.array(Cleaning).default([]),
  /** The cleaning that was ticked for earlier files, by their SHA-256. */
  earlierClean: z.record(z.string(), z.array(Cleaning)).default({}),
  /** The fields of the MCP configuration that was chosen before this one. */
  earlierConfig: AgentDraft.shape.fields.default({}),
  /** The rows of the task editor, as they were typed. */
  tasks: z.array(z.object({ prompt: z.string(), calls: z.string(), answer: z.string() })).default([]),
  settings: Settings,
})
export type Draft = z.infer<typeof Draft>

export const draft = new SavedStore(
  'whetstone.draft',
  Draft,
  Draft.parse({ version: 1, step: 'data', dataset: null, model: null, settings: {} }),
)

/** What has been changed so far in "Repeat with changes", and of which run. */
export const repeatChanges = new SavedStore('whetstone.repeat', z.object({ run: z.string(), settings: Settings }), {
  run: '',
  settings: {},
})

/** Changes the draft. A change that leaves an agent shelves it, unless the change sets `shelved` itself. */
export function updateDraft(change: Partial<Draft>): void {
  const { agent, dataset, settings, from } = draft.get()
  const shelving = agent && change.agent === null && { shelved: { agent, dataset, settings, from } }
  draft.set({ ...draft.get(), ...shelving, ...change })
}
