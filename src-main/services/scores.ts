import type { Calls } from '../contract/channels'
import type { Handlers } from '../contract/protocol'
import { parseRecipe } from '../contract/recipe'
import { findRun } from '../store/runs'
import type { Context } from './context'
import { scratchFolder } from './home'
import { tokenFiles } from './runs/files'
import { checkFile, engineFor, tokenize } from './runs/prepare'
import { resolveTarget } from './targets'

export function scoreHandlers(context: Context): Pick<Handlers<Calls>, 'scores.evaluate'> {
  return {
    async 'scores.evaluate'(input, call) {
      const data = await checkFile(input.data)
      const givenAdapter = input.adapter === undefined ? undefined : await checkFile(input.adapter)
      const { model, adapter } = await resolveTarget(context, input.target, call)

      // A run is scored as it scored itself, so that its own held-out file gives its own number.
      const own = findRun(context.db, input.target)?.recipe
      const map = input.map ?? (data === own?.data || data === own?.eval_data ? own.map : undefined)
      const recipe = parseRecipe({ ...own, model: model.id, data, map, eval_data: null, eval_fraction: 0 })

      await using folder = await scratchFolder(context.home)
      const { train_rows, truncated, dropped } = (await tokenize(context, recipe, model, folder.path, call)).data
      await using trainer = context.supervisor.start('trainer')
      const score = await trainer.call(
        'evaluate',
        {
          engine: engineFor(recipe, model, context.supervisor.threads),
          tokens: tokenFiles(folder.path).train,
          adapter: givenAdapter ?? adapter,
        },
        { signal: call.signal, onUpdate: call.report },
      )
      return { ...score, rows: train_rows, truncated, dropped }
    },
  }
}
