import { z } from 'zod'
import { ExportCheck, ExportFormat } from '../export'
import { Progress } from '../progress'
import type { CallMap } from '../protocol'
import { OneRun } from './common'

export const exportCalls = {
  /** Exports a run's weights. `run` may be `RUN@STEP`. Without `out`, the file goes to the home's exports. */
  'exports.create': {
    input: OneRun.extend({
      format: ExportFormat.optional(),
      out: z.string().optional(),
      overwrite: z.boolean().default(false),
      /** For the format `ollama`, whether to also add the model to the user's Ollama. */
      install: z.boolean().default(true),
    }),
    update: Progress,
    output: z.object({
      path: z.string(),
      bytes: z.number(),
      format: ExportFormat,
      /** Every format that this run can be exported in. */
      formats: z.array(ExportFormat),
      check: ExportCheck,
      warning: z.string().optional(),
      /** A command that runs the exported model. */
      command: z.string(),
      /** For a run that has seen pictures, the path of the mmproj. It is a companion, or else in the export's folder. */
      mmproj: z.string().optional(),
      /** For such a run, a command that serves the exported model with llama.cpp. */
      server_command: z.string().optional(),
      /** The path of the export's model card. */
      card: z.string(),
      /** The paths of any other files that go with it, such as the chat template beside an adapter. */
      companions: z.array(z.string()),
      ollama: z.object({ name: z.string(), created: z.boolean(), note: z.string() }).optional(),
      /** The system prompt that the run was trained with. */
      system: z.string().optional(),
    }),
  },
} satisfies CallMap
