/** Settles how a target is asked and how it may reply, from its run and from the options of the call. */
import type { z } from 'zod'
import type { Calls } from '../../contract/channels'
import type { ColumnMap } from '../../contract/dataset'
import { WhetstoneError } from '../../contract/errors'
import { isRewardModel } from '../../contract/methods'
import type { TaskColumns, TaskSpec } from '../../contract/task'
import type { PromptSource } from '../../contract/workers/predicting'
import { partsOf } from '../../datasets/shapes/mapped'
import { unenforcedKeywords } from '../../formats/grammar/schema'
import type { Context } from '../../runtime/context'
import { runFiles } from '../../runtime/run-files'
import type { Target } from '../targets'
import { temperatureOf } from '../tasks/calibration'
import { readTask } from '../tasks/files'
import type { PredictorOptions } from '../tasks/predictor'

export type PredictRequest = z.output<Calls['predictions.create']['input']>

/** The limit on a reply where no training answers say how long one may be. */
const DEFAULT_MAX_TOKENS = 512

/** A run that has no record of its columns may still name some in its recipe. */
function mappedColumns({ prompt, system, history, options, image }: ColumnMap = {}): Partial<TaskColumns> {
  const entries = Object.entries({ prompt, system, history, options, image })
  return Object.fromEntries(
    entries.flatMap(([field, column]) => (column ? [[field, partsOf(column).map(String)]] : [])),
  )
}

function replyRules(own: TaskSpec | undefined, schema: TaskSpec['schema'], limit?: number): PredictorOptions['task'] {
  if (schema) return { kind: 'json', schema, max_tokens: limit ?? Math.max(own?.max_tokens ?? 0, DEFAULT_MAX_TOKENS) }
  if (!own) return { kind: 'text', max_tokens: limit ?? DEFAULT_MAX_TOKENS }
  const { kind, labels, copied } = own
  return { kind, labels, schema: own.schema, copied, max_tokens: limit ?? own.max_tokens }
}

export async function settingsFor(
  context: Context,
  target: Target,
  { data, map, sheet, header_row, clean, system, max_tokens }: PredictRequest,
  schema: TaskSpec['schema'],
): Promise<{ source: PromptSource; predictor: PredictorOptions; warnings: string[] }> {
  const recipe = target.run?.recipe
  const scores = isRewardModel(recipe?.method)
  if (scores && (schema ?? max_tokens) !== undefined) {
    const message = 'A reward model writes no replies, so it takes no schema and no limit on their length.'
    throw new WhetstoneError('bad_request', message, 'Leave out `--schema` and `--max-tokens`.')
  }
  const own = target.run && (await readTask(runFiles(context.home, target.run.run).folder))
  const task = replyRules(own, schema, max_tokens)
  const trained = own?.columns ?? mappedColumns(recipe?.map)
  const warnings = []
  if (task.kind === 'labels' && max_tokens !== undefined)
    warnings.push('Each reply is a whole label, so the limit on its tokens is not used.')
  const unenforced = task.schema ? unenforcedKeywords(task.schema) : []
  if (unenforced.length > 0)
    warnings.push(`Replies are not held to these parts of the schema: ${unenforced.join(', ')}.`)
  return {
    source: {
      data,
      map,
      sheet,
      header_row,
      system,
      trained,
      clean: clean ?? recipe?.clean,
      ignore: recipe?.ignore,
      sees: target.model.mmproj !== undefined,
      scores,
    },
    predictor: { task, temperature: temperatureOf(context, target) },
    warnings,
  }
}
