import type { Calls } from '../../contract/channels'
import { WhetstoneError } from '../../contract/errors'
import type { Handlers } from '../../contract/protocol'
import { parseRunName } from '../../contract/run'
import { traitsOf } from '../../contract/run-kinds'
import { holdsArrays } from '../../formats/arrays/folder'
import type { Context } from '../../runtime/context'
import { findResults } from '../../store/results'
import { offline } from '../runs/kinds/offline'
import { runKindOf } from '../runs/kinds/registry'
import { currentRun } from '../runs/orphans'
import { isRunName } from '../targets'
import { checkNoTaskOptions, checkTaskOptions } from './request'
import { narrowResults } from './show-results'

function checkNoDates({ dates }: { dates?: unknown }): void {
  if (dates !== undefined)
    throw new WhetstoneError('bad_request', 'Only a forecaster is scored between dates.', 'Leave out `--dates`.')
}

export function scoreHandlers(context: Context): Pick<Handlers<Calls>, 'scores.evaluate' | 'results.show'> {
  return {
    'results.show'({ run: id, ...filter }) {
      const { checkpoint } = currentRun(context, id)
      const stored = checkpoint === null ? undefined : findResults(context.db, id, checkpoint)
      return { results: stored ? narrowResults(stored, filter) : null }
    },

    async 'scores.evaluate'(input, call) {
      checkTaskOptions(context, input)
      if (isRunName(input.target)) {
        const { id, step } = parseRunName(input.target)
        const run = currentRun(context, id)
        if (traitsOf(run.recipe).hasLanguageModel) checkNoDates(input)
        else checkNoTaskOptions(input)
        return runKindOf(run.recipe).evaluate(context, { ...input, run, step }, call)
      }
      if (await holdsArrays(input.data)) {
        throw new WhetstoneError(
          'bad_request',
          'A grid is scored by a run, which has the climatology to compare with.',
          'Name a run of `forecast`.',
        )
      }
      checkNoDates(input)
      return offline.evaluate(context, input, call)
    },
  }
}
