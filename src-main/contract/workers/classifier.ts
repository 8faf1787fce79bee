import { z } from 'zod'
import type { CallMap } from '../protocol'
import { Prompt } from '../task'
import { TemplateSettings } from '../template-settings'
import { Engine, Trained } from './trainer'

/** The calls of the worker that chooses labels. It serves one model and one set of labels. */
export const classifierCalls = {
  /** Loads the model. The engine's model gives the chat template, even if `trained` replaces all of its weights. */
  open: {
    input: z.object({
      engine: Engine,
      trained: Trained.nullable(),
      labels: z.array(z.string()).min(1),
      ...TemplateSettings.shape,
    }),
    output: z.object({}),
  },
  /** Returns the index of the likeliest label, or says why the prompt was refused. Calls that overlap are batched. */
  classify: {
    input: Prompt,
    output: z.union([
      z.object({ label: z.int(), log_probabilities: z.array(z.number()) }),
      z.object({ refused: z.string() }),
    ]),
  },
} satisfies CallMap
