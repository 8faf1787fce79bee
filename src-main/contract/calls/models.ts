import { z } from 'zod'
import { CatalogueEntry, Model, Offer, Quant } from '../model'
import { Progress } from '../progress'
import type { CallMap } from '../protocol'
import { Run } from '../run'
import { Nothing } from './common'

const Offers = z.object({ offers: z.array(Offer) })

export const modelCalls = {
  'models.list': { input: Nothing, output: z.object({ models: z.array(Model) }) },
  /** The recommended models that can be downloaded. */
  'models.catalogue': { input: Nothing, output: z.object({ entries: z.array(CatalogueEntry) }) },
  /** Searches the Hugging Face hub. */
  'models.search': { input: z.object({ query: z.string().trim().min(1).max(200) }), output: Offers },
  /** The models in Ollama, LM Studio and the Hugging Face cache that have not been added to Whetstone. */
  'models.elsewhere': { input: Nothing, output: Offers },
  'models.add': {
    input: z.object({
      source: z.string(),
      quant: Quant.optional(),
      /** The file with which the model reads pictures, if that is not found beside it. */
      mmproj: z.string().optional(),
    }),
    update: Progress,
    output: Model,
  },
  /** Points a model at its file's new place. A file with other contents is refused. */
  'models.locate': { input: z.object({ model: z.string(), path: z.string() }), update: Progress, output: Model },
  /** The runs that need a model, and so keep it from being removed. */
  'models.runs': { input: z.object({ model: z.string() }), output: z.object({ runs: z.array(Run) }) },
  'models.remove': { input: z.object({ model: z.string() }), output: Nothing },
} satisfies CallMap
