/** A request to score a target on a file, and the checks that need neither of them to be read. */
import { resolve } from 'node:path'
import type { z } from 'zod'
import type { Calls } from '../../contract/channels'
import { WhetstoneError } from '../../contract/errors'
import type { Recipe } from '../../contract/recipe'
import type { Run } from '../../contract/run'
import { metricListFault } from '../../contract/scoring-recipe'
import { formatOf } from '../../datasets/writers/formats'
import type { Context } from '../../runtime/context'
import { checkOutput } from '../output/guard'
import type { Target } from '../targets'

/** `run` and `step` are set when the target names them. */
export type ScoreRequest = z.output<Calls['scores.evaluate']['input']> & { run?: Run; step?: number | undefined }

/** A target, and a recipe whose `data` is the file to score it on. */
export interface Scoring extends Target {
  recipe: Recipe
  request: ScoreRequest
}

/** Refuses a misspelt metric, or an output that cannot be written, before any work is done. */
export function checkTaskOptions(context: Context, request: ScoreRequest): void {
  const { metrics, judge, out } = request
  const fault = metricListFault(metrics ?? [])
  if (fault) throw new WhetstoneError('bad_request', ...fault)
  if (metrics?.length === 0 && (out ?? judge) !== undefined) {
    const message = 'With no metric, there are no replies to judge or to save.'
    throw new WhetstoneError('bad_request', message, 'Name a metric, or leave out `--judge` and `--out`.')
  }
  if (out === undefined) return
  formatOf(out)
  checkOutput(context, resolve(out), request)
}

/** Refuses the options that only conversations have a use for. */
export function checkNoTaskOptions({ metrics = [], judge, judge_model, out }: ScoreRequest): void {
  if (metrics.length === 0 && (judge ?? judge_model ?? out) === undefined) return
  const message = 'Replies are scored and saved only for rows that have a prompt and an answer.'
  throw new WhetstoneError('bad_request', message, 'Give such rows, or leave out `--metric`, `--judge` and `--out`.')
}
