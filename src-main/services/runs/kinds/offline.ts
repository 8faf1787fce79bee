/** Runs that train a language model on a fixed file of rows. */
import { existsSync } from 'node:fs'
import { WhetstoneError } from '../../../contract/errors'
import { hasTeacherPass } from '../../../contract/methods'
import type { Progress } from '../../../contract/progress'
import type { CallContext } from '../../../contract/protocol'
import { listedMetrics } from '../../../contract/recipe-rules'
import { isScoredOnTask } from '../../../contract/run'
import { traitsOf } from '../../../contract/run-kinds'
import type { Job } from '../../../contract/workers/trainer'
import { checkSettled } from '../../../datasets/accounting/wording'
import { checkKind } from '../../../datasets/rows'
import type { Context } from '../../../runtime/context'
import { runFiles } from '../../../runtime/run-files'
import { scratchFolder } from '../../../runtime/scratch'
import { listModels } from '../../../store/models'
import { pictureFormats } from '../../../tokenization/pictures/registry'
import { teacherFileOf } from '../../../tokenization/teacher-file'
import { withMmprojIfNeeded } from '../../models/resolve'
import { scoreOnTasks } from '../../agents/trials'
import { languageModelExports } from '../../exports/exporters'
import { resolveScoring, scoreOnRows } from '../../scores/language-model'
import { modelOf } from '../../targets'
import { checkRoomForCheckpoints, countTrainableParameters } from '../checkpoints'
import { readPrompts } from '../integrity'
import {
  checkPrepared,
  inspectRows,
  jobFor,
  resolveBaseModel,
  resolveLanguageRecipe,
  tokenize,
  withPictureSize,
} from '../prepare'
import type { Purpose } from '../stages'
import { suitRecipe } from '../suited-defaults'
import { resolveTeacher } from '../teacher'
import { checkRoomForTeacher, withTeaching } from '../teacher-pass'
import { trainOnRows } from './offline-training'
import type { RunKind } from './run-kind'

/** Whether resolving `model` might start a download, because it is neither a local path nor an added model. */
function mayDownload({ db }: Context, model: string): boolean {
  return !existsSync(model) && !listModels(db).some(({ id, source }) => model === id || model === source)
}

/** The metrics are slow to load, and many runs have none. */
const runTests = () => import('../../scores/run-test')

async function prepareRows(
  context: Context,
  fields: Record<string, unknown>,
  folder: string,
  call: CallContext<Progress>,
  purpose: Purpose,
) {
  const parsed = await resolveLanguageRecipe(context, fields, folder, call, purpose)
  // Tokenizing would find the same faults in the data, but only after the model had been downloaded.
  if (mayDownload(context, parsed.model!)) {
    const inspection = await inspectRows(context, parsed, call)
    checkSettled(inspection)
    checkKind({ path: parsed.data }, inspection.kind, parsed.method)
  }
  const base = await resolveBaseModel(context, parsed, fields, folder, call)
  const { teacher, warnings: aboutTeacher } = await resolveTeacher(context, parsed, base, call)
  const { model, ...tokenized } = await withMmprojIfNeeded(context, base, call, async (model, textOnly) => {
    const prepared = await tokenize(context, parsed, model, folder, call, { asks: true, textOnly })
    return { ...withPictureSize(checkPrepared(prepared), model), model }
  })
  const task = tokenized.task?.kind ?? null
  const { recipe, defaults } = await suitRecipe(tokenized.recipe, fields, model, {
    task,
    rows: tokenized.data.train_rows,
    labels: tokenized.task?.labels?.length,
    labelDropout: tokenized.data.pictures ? (pictureFormats[model.mmproj!.type]!.labelDropout ?? 0) : undefined,
  })
  const prepared = { ...tokenized, recipe, model, defaults, teacher }
  prepared.warnings.push(...aboutTeacher)
  const isScored = isScoredOnTask({ ...prepared, task })
  if (isScored) {
    const options = { signal: call.signal, triesOutside: purpose === 'run' }
    prepared.warnings.push(...(await (await runTests()).checkTestOfRun(context, { recipe, model, folder }, options)))
  } else if (listedMetrics(recipe).length > 0) {
    const lack = prepared.data.eval_rows > 0 ? 'none of those has an answer' : 'no rows are held out'
    const message = `Metrics are measured on held-out rows, and ${lack}.`
    throw new WhetstoneError('bad_recipe', message, 'Raise `eval_fraction`, or name a file as `eval_data`.')
  }
  return { ...prepared, isScored }
}

async function estimateTraining({ supervisor }: Context, job: Job, signal: AbortSignal) {
  await using trainer = supervisor.start('trainer')
  return await trainer.call('estimate', job, { signal })
}

export const offline: RunKind = {
  async prepare(context, fields, folder, call) {
    const prepared = await prepareRows(context, fields, folder, call, 'run')
    checkRoomForCheckpoints(context, await countTrainableParameters(prepared.model.path, prepared.recipe))
    if (prepared.teacher) checkRoomForTeacher(context, jobFor(prepared.recipe, prepared.model, folder, 1))
    return prepared
  },

  async estimate(context, fields, call) {
    await using folder = await scratchFolder(context.home)
    const prepared = await prepareRows(context, fields, folder.path, call, 'estimate')
    const { recipe, model, warnings, isScored, defaults, teacher } = prepared
    const job = jobFor(recipe, model, folder.path, recipe.threads ?? context.supervisor.cores)
    let estimate = await estimateTraining(context, job, call.signal)
    if (isScored) estimate = await (await runTests()).withScoring(estimate, { recipe, model, folder: folder.path })
    if (teacher) estimate = await withTeaching(context, estimate, { ...job, teacher }, call.signal)
    return { ...estimate, defaults, warnings: [...estimate.warnings, ...warnings] }
  },

  train: trainOnRows,

  async evaluate(context, request, call) {
    const scoring = await resolveScoring(context, request, call)
    // Any language model can be scored on a file of tasks, whatever it was trained on.
    return (traitsOf(scoring.recipe).hasEpisodes ? scoreOnTasks : scoreOnRows)(context, scoring, call)
  },

  export(context, run, step, call) {
    const files = runFiles(context.home, run.run)
    const held_out = (run.data?.eval_rows ?? 0) > 0
    const tokens = held_out ? files.eval : files.train
    const rows = {
      recipe: run.recipe,
      tokens: hasTeacherPass(run.recipe.method) ? teacherFileOf(tokens) : tokens,
      held_out,
    }
    return languageModelExports(context, run, step, () => Promise.resolve(rows), call)
  },

  checkResume: async (context, run, call) => (await modelOf(context, run, call)).path,

  async heldOutPrompts({ home }, { run, data }) {
    const { heldOut, prompts } = runFiles(home, run)
    // A run made by an earlier release has no file of held-out prompts, only the few prompts for sample replies.
    const file = [heldOut, prompts].find((path) => existsSync(path))
    if (!file) return []
    const stored = await readPrompts(file)
    return stored.slice(0, data?.eval_rows)
  },
}
