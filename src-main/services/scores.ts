import type { Calls } from '../contract/channels'
import { WhetstoneError } from '../contract/errors'
import { isAgent, methodFor } from '../contract/methods'
import type { Handlers } from '../contract/protocol'
import { parseRecipe } from '../contract/recipe-rules'
import { parseRunName } from '../contract/run'
import { samplerFiles } from '../contract/workers/trainer'
import { holdsArrays } from '../formats/arrays/folder'
import type { Context } from '../runtime/context'
import { inputFiles, runFiles } from '../runtime/run-files'
import { scratchFolder } from '../runtime/scratch'
import { scoreOnTasks } from './agents/trials'
import { locateData } from './datasets/locate'
import { scoreOnGrid } from './forecasts/scores'
import { currentRun } from './runs/orphans'
import { inspectRows, stageFor, tokenize } from './runs/prepare'
import { isRunName, resolveTarget } from './targets'

export function scoreHandlers(context: Context): Pick<Handlers<Calls>, 'scores.evaluate'> {
  return {
    async 'scores.evaluate'(input, call) {
      const { id, step } = parseRunName(input.target)
      const named = isRunName(input.target) ? currentRun(context, id) : undefined
      if (named?.recipe.method === 'forecast' && !input.adapter)
        return scoreOnGrid(context, named, step, input.data, call)

      if (!named && (await holdsArrays(input.data))) {
        throw new WhetstoneError(
          'bad_request',
          'A grid is scored by a run, which has the climatology to compare with.',
          'Name a run of `forecast`.',
        )
      }
      const data = await locateData(context, input.data, call)
      const { model, run, trained } = await resolveTarget(context, input.target, call, input.adapter)

      // A run is scored as it scored itself, so that its own held-out file gives its own number.
      const own = run?.recipe
      const isOwn = data === own?.data || data === own?.eval_data
      const sheet = input.sheet ?? (isOwn ? (data === own.eval_data && own.eval_sheet) || own.sheet : undefined)
      const reading = {
        data,
        sheet,
        map: input.map ?? (isOwn ? own.map : undefined),
        assistant: input.assistant ?? own?.assistant,
        clean: input.clean ?? own?.clean,
        system: input.system ?? own?.system,
        more_data: undefined,
      }
      const method =
        own && isAgent(own.method) ? own.method : methodFor[(await inspectRows(context, reading, call)).kind]
      const changes = {
        method,
        model: model.id,
        ...reading,
        max_rows: null,
        max_steps: null,
        eval_data: null,
        eval_fraction: 0,
        init: null,
      }
      const fitting = isAgent(method) && method !== own?.method && { loss: null, batch_size: null, tuning: null }
      const recipe = parseRecipe({ ...own, ...changes, ...fitting })
      if (isAgent(method)) return scoreOnTasks(context, recipe, samplerFiles(model.path, trained), call)

      await using folder = await scratchFolder(context.home)
      const { train_rows, truncated, dropped } = (await tokenize(context, recipe, model, folder.path, call)).data
      const stage = stageFor(
        recipe,
        model,
        run ? runFiles(context.home, run.run).folder : folder.path,
        context.supervisor.threads,
      )
      await using trainer = context.supervisor.start('trainer')
      const score = await trainer.call(
        'evaluate',
        { ...stage, tokens: inputFiles(folder.path).train, trained },
        { signal: call.signal, onUpdate: call.report },
      )
      return { ...score, rows: train_rows, truncated, dropped }
    },
  }
}
