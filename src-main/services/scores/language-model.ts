/** Scores a language model on a file that the user names. */
import type { DataKind } from '../../contract/dataset'
import { WhetstoneError } from '../../contract/errors'
import { defaultMethodFor, isRewardModel, type Method, methods } from '../../contract/methods'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import { disabledBy, parseRecipe } from '../../contract/recipe-rules'
import { traitsOf } from '../../contract/run-kinds'
import { templateSettingsOf } from '../../contract/template-settings'
import type { Context } from '../../runtime/context'
import { inputFiles, runFiles } from '../../runtime/run-files'
import { scratchFolder } from '../../runtime/scratch'
import { withMmprojIfNeeded } from '../models/resolve'
import { locateData } from '../datasets/locate'
import { inspectRows, stageFor, tokenize } from '../runs/prepare'
import { resolveTarget, type Target } from '../targets'
import { readTask } from '../tasks/files'
import { pictureQuestionOf } from '../tasks/habits'
import { checkNoTaskOptions, type ScoreRequest, type Scoring } from './request'

const taskOf = async ({ home }: Context, { run }: Target) => run && (await readTask(runFiles(home, run.run).folder))

/** The method whose loss suits these rows. A reward model has only its own. */
function methodFor(kind: DataKind, own: Method | undefined): Method {
  if (!own || !isRewardModel(own)) return defaultMethodFor(kind)
  if (kind === methods[own].data) return own
  const message = 'A reward model is scored on pairs of a chosen and a rejected reply, and these rows are not pairs.'
  throw new WhetstoneError('bad_data', message, 'Give it pairs. To score single replies, use `whetstone predict`.')
}

/** Builds the recipe that a target is scored with. Without `givenMethod`, the kind of rows decides the method. */
export async function resolveScoring(
  context: Context,
  request: ScoreRequest,
  call: CallContext<Progress>,
  givenMethod?: Method,
): Promise<Scoring> {
  const data = await locateData(context, request.data, call)
  const target = await resolveTarget(context, request.target, { ...call, rewardModel: !givenMethod }, request.adapter)

  // Default to the run's own reading options, so that scoring its held-out file reproduces the score it reported.
  const own = target.run?.recipe
  const isOwn = data === own?.data || data === own?.eval_data
  const reading = {
    data,
    sheet: request.sheet ?? (isOwn ? (data === own.eval_data && own.eval_sheet) || own.sheet : undefined),
    map: request.map ?? (isOwn ? own.map : undefined),
    header_row: request.header_row ?? (isOwn ? own.header_row : undefined),
    ignore: request.ignore ?? own?.ignore,
    good_labels: request.good_labels ?? own?.good_labels,
    answer_index: request.answer_index ?? own?.answer_index,
    assistant: request.assistant ?? own?.assistant,
    clean: request.clean ?? own?.clean,
    system: request.system ?? own?.system,
    more_data: undefined,
  }
  const columns = (await taskOf(context, target))?.columns
  const method =
    givenMethod ??
    methodFor((await inspectRows(context, { ...reading, method: own?.method }, call, columns)).kind, own?.method)
  if (disabledBy('metrics', { method })) checkNoTaskOptions(request)
  const wholeFile = { max_rows: null, max_steps: null, eval_data: null, eval_fraction: 0, init: null }
  // An offline run's settings may be invalid for an agent, so those keys go back to their defaults.
  const becomesAgent = traitsOf({ method }).hasEpisodes && method !== own?.method
  const reset = becomesAgent && { loss: null, batch_size: null, tuning: null }
  return {
    ...target,
    request,
    recipe: parseRecipe({ ...own, method, model: target.model.id, ...reading, ...wholeFile, ...reset }),
  }
}

export function scoreOnRows(context: Context, scoring: Scoring, call: CallContext<Progress>) {
  return withMmprojIfNeeded(context, scoring.model, call, (model) =>
    tokenizeAndScore(context, { ...scoring, model }, call),
  )
}

async function tokenizeAndScore(context: Context, scoring: Scoring, call: CallContext<Progress>) {
  const { recipe, model, run, trained, request } = scoring
  const everyRow = !disabledBy('metrics', recipe) && request.metrics?.length !== 0
  await using folder = await scratchFolder(context.home)
  const trainedColumns = (await taskOf(context, scoring))?.columns
  const pictureQuestion = await pictureQuestionOf(context, run)
  const options = { everyRow, trainedColumns, pictureQuestion, settings: templateSettingsOf(run, model) }
  const { train_rows, truncated, dropped } = (await tokenize(context, recipe, model, folder.path, call, options)).data
  const onTask = everyRow && (await (await import('./evaluate-task')).evaluateTask(context, scoring, folder.path, call))
  const inputs = run ? runFiles(context.home, run.run).folder : folder.path
  const stage = stageFor(recipe, model, inputs, context.supervisor.threads)
  await using trainer = context.supervisor.start('trainer')
  const score = await trainer.call(
    'evaluate',
    { ...stage, tokens: inputFiles(folder.path).train, trained },
    { signal: call.signal, onUpdate: call.report },
  )
  return { ...score, ...onTask, rows: train_rows, truncated, dropped }
}
