import { z } from 'zod'
import { Failure } from '../errors'
import { Progress } from '../progress'
import type { CallMap } from '../protocol'
import { Estimate, Run, RunDetail, RunName } from '../run'
import { Nothing, OneRun, RecipeFields } from './common'

const NewRun = RecipeFields.extend({ name: RunName.optional() })

/** The recipe keys that can name a file or a folder. */
export const FileKey = z.enum([
  'data',
  'more_data',
  'eval_data',
  'adapter',
  'environment',
  'mcp_config',
  'mcp_folder',
  'metrics',
  'schema',
])
export type FileKey = z.infer<typeof FileKey>

export const runCalls = {
  /** `warning` says when the home has folders of runs that the database knows nothing of. */
  'runs.list': { input: Nothing, output: z.object({ runs: z.array(Run), warning: Failure.optional() }) },
  /**
   * With `points`, the steps of a long run are downsampled to about that many. The latest steps are always included.
   */
  'runs.show': { input: OneRun.extend({ points: z.int().min(1).optional() }), output: RunDetail },
  'runs.estimate': { input: RecipeFields, update: Progress, output: Estimate },
  /** Returns once the run is queued. Its updates are those of fetching the model and tokenizing the data. */
  'runs.start': { input: NewRun, update: Progress, output: Run },
  /** As `runs.start`, but the run is left paused, for this host or another to resume. */
  'runs.create': { input: NewRun, update: Progress, output: Run },
  /** Queues a run again, to continue from its newest intact checkpoint. */
  'runs.resume': { input: OneRun, update: Progress, output: Run },
  'runs.stop': { input: OneRun, output: Run },
  'runs.pause': { input: OneRun, output: Run },
  'runs.remove': { input: OneRun, output: Nothing },
  'runs.rename': { input: OneRun.extend({ name: RunName }), output: Run },
  /** The files that the run's recipe names and that are gone. The run does not need them, but a repeat of it does. */
  'runs.missingFiles': {
    input: OneRun,
    output: z.object({ files: z.array(z.object({ key: FileKey, path: z.string() })) }),
  },
  /** The recipe that would repeat the run, both as fields and as YAML. */
  'recipes.show': { input: OneRun, output: RecipeFields.extend({ text: z.string() }) },
  /** Writes that recipe as YAML. Without `out`, the file goes to the home's exports. */
  'recipes.save': {
    input: OneRun.extend({ out: z.string().optional(), overwrite: z.boolean().default(false) }),
    output: z.object({ path: z.string() }),
  },
} satisfies CallMap
