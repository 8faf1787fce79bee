/** The preparation steps that the kinds of run share. They run before queueing, so bad input never becomes a run. */
import { existsSync } from 'node:fs'
import { writeFile } from 'node:fs/promises'
import { type Question, Reading } from '../../contract/dataset'
import { WhetstoneError } from '../../contract/errors'
import { hasTeacherPass } from '../../contract/methods'
import type { Model } from '../../contract/model'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { Recipe } from '../../contract/recipe'
import { disabledBy, pictureDropoutOf, keepsBest, unusedKeyWarnings } from '../../contract/recipe-rules'
import type { DataSummary } from '../../contract/run'
import type { TaskColumns, TaskSpec } from '../../contract/task'
import { type TemplateSettings, visionOf } from '../../contract/template-settings'
import type { Job, Stage } from '../../contract/workers/trainer'
import { checkFetched, checkSettled } from '../../datasets/accounting/wording'
import { noUsableRows } from '../../datasets/rejections'
import { rowLimit } from '../../datasets/sample'
import type { Context } from '../../runtime/context'
import { checkFreeSpace } from '../../runtime/disk'
import { PeakMemory } from '../../runtime/peak-memory'
import { inputFiles } from '../../runtime/run-files'
import type { StoredTask } from '../../store/tasks'
import { imageSizeOf } from '../../tokenization/pictures/tiles'
import { teacherFileOf } from '../../tokenization/teacher-file'
import { withBuiltInTasks } from '../agents/built-in'
import { listFilesWithSizes, locateData, locateMore } from '../datasets/locate'
import { resolveModel, resolveModelToTrain } from '../models/resolve'
import { readSchema } from '../tasks/files'
import { heldOutKeysOf } from '../tasks/held-out-keys'
import { recordSource } from '../tasks/source'
import { countTrainableParameters } from './checkpoints'
import { pinRoles } from './roles'
import { type Purpose, resolveRecipe, startFromAdapter } from './stages'

/**
 * Disk space per byte of data. A token takes 5 bytes for about 4 of text, splitting the file needs two copies, and finding
 * the task needs one of the text.
 */
const TOKEN_BYTES_PER_DATA_BYTE = 3.5

type Fields = Record<string, unknown>

/** Everything that is needed to queue a run. Its input files are in the folder that it was prepared in. */
export interface Prepared {
  recipe: Recipe
  model: Pick<Model, 'id' | 'name' | 'sha256' | 'mmproj'>
  data: DataSummary
  warnings: string[]
  peak_mb: number | null
  /** The time whose date is in the token files, if the chat template writes one. */
  created_at?: string
  /** The task of a run on conversations. */
  task?: TaskSpec | undefined
  /** An agent's tasks, which it has instead of token files. */
  tasks?: StoredTask[]
  /** The open questions about the columns of those tasks. */
  questions?: Question[]
}

/** Parses a language model's recipe, and finds or downloads its data files. */
export async function resolveLanguageRecipe(
  context: Context,
  fields: Fields,
  folder: string,
  call: CallContext<Progress>,
  purpose: Purpose,
): Promise<Recipe> {
  const recipe = await resolveRecipe(context, withBuiltInTasks(fields), folder, call, purpose)
  recipe.data = await locateData(context, recipe.data, call)
  if (recipe.more_data) recipe.more_data = await locateMore(context, recipe.more_data, call)
  if (recipe.eval_data) recipe.eval_data = await locateData(context, recipe.eval_data, call)
  return recipe
}

/**
 * Finds or downloads the recipe's model. If the recipe starts from an adapter, that is copied into `folder`, and its
 * rank, alpha and targets are written into `recipe`. So are the lasting names of the models that have a role.
 */
export async function resolveBaseModel(
  context: Context,
  recipe: Recipe,
  fields: Fields,
  folder: string,
  call: CallContext<Progress>,
): Promise<Model> {
  // A later stage keeps the file that the stage before it was trained on.
  const resolve = recipe.from ? resolveModel : resolveModelToTrain
  const model = await resolve(context, recipe.model!, { quant: recipe.quant, ...call })
  if (recipe.adapter) Object.assign(recipe, await startFromAdapter(fields, recipe.adapter, model, folder))
  // Counting the parameters throws when `targets` names a layer that the model lacks.
  await countTrainableParameters(model.path, recipe)
  await pinRoles(context, recipe, call)
  return model
}

/**
 * Refuses a recipe with an open question, or one that needs held-out rows and has none. It warns of the keys that have
 * no effect.
 */
export function checkPrepared<Made extends Prepared>(prepared: Made): Made {
  const { recipe, questions = [] } = prepared
  checkSettled({ questions })
  if (keepsBest(recipe) && prepared.data.eval_rows === 0) {
    const key = recipe.keep_best ? 'keep_best' : recipe.patience === undefined ? 'best_metric' : 'patience'
    const message = `"${key}" goes by the held-out score, and no rows are held out.`
    throw new WhetstoneError('bad_recipe', message, 'Raise `eval_fraction`, or name a file as `eval_data`.')
  }
  return { ...prepared, warnings: [...unusedKeyWarnings(recipe), ...prepared.warnings] }
}

/** Writes the picture size into the recipe of a run that has pictures, so that a later default cannot change it. */
export function withPictureSize<Made extends Prepared>(prepared: Made, model: Model, expectsPictures = false): Made {
  const { recipe, data, warnings } = prepared
  if (data.pictures || expectsPictures)
    return { ...prepared, recipe: { ...recipe, image_size: imageSizeOf(visionOf(model, recipe)!) } }
  // A later stage keeps its size for the pictures that it is shown afterwards.
  const idle = [
    ...(recipe.image_size === undefined || recipe.from ? [] : ['image_size']),
    ...(pictureDropoutOf(recipe) > 0 ? ['picture_dropout'] : []),
  ].map((key) => `\`${key}\` has no effect, since the data has no pictures.`)
  return { ...prepared, warnings: [...idle, ...warnings] }
}

/** Reads all the data without tokenizing it, and throws when no row is usable. */
export async function inspectRows(
  context: Context,
  recipe: Reading & Pick<Recipe, 'data'> & Partial<Pick<Recipe, 'method'>>,
  { signal, report }: CallContext<Progress>,
  trained_columns?: TaskColumns,
) {
  await using reader = context.supervisor.start('reader')
  const source = { ...Reading.parse(recipe), path: recipe.data, method: recipe.method, trained_columns }
  const inspection = await reader.call('inspect', source, { signal, onUpdate: report })
  checkFetched(inspection)
  if (inspection.usable === 0) throw noUsableRows(source, inspection.rows, inspection.rejected)
  return inspection
}

interface TokenizeOptions {
  /** True if the data is to be trained on. An open question about its columns is then a failure. */
  asks?: boolean
  /** Asks about a column of pictures that the rows can do without, in place of reading it. */
  textOnly?: boolean
  /** Puts all of `recipe.data` in the file of held-out rows. */
  everyRow?: boolean
  /** When a run is scored on `recipe.data`, the columns that it was trained by. */
  trainedColumns?: TaskColumns | undefined
  /** And what its rows usually asked about their pictures. */
  pictureQuestion?: string | undefined
  /** When a run is scored, the settings of its prompts. */
  settings?: TemplateSettings
}

/** Writes the token files into `folder`, and for conversations their task and held-out rows. */
export async function tokenize(
  context: Context,
  recipe: Recipe,
  model: Model,
  folder: string,
  { signal, report }: CallContext<Progress>,
  {
    asks = false,
    textOnly = false,
    everyRow = false,
    trainedColumns,
    pictureQuestion,
    settings = {},
  }: TokenizeOptions = {},
): Promise<Prepared> {
  const { trained_at: created_at = new Date().toISOString(), legacy_prompts } = settings
  const { method, data, eval_data, eval_fraction, max_length, seed } = recipe
  const files = inputFiles(folder)
  const bytes = (await listFilesWithSizes([data, ...(recipe.more_data ?? [])])).reduce(
    (total, file) => total + file.bytes,
    0,
  )
  checkFreeSpace(folder, TOKEN_BYTES_PER_DATA_BYTE * bytes, 'Tokenizing the data')
  // Scoring a file trains nothing, and must not depend on a file or a run that has since been deleted.
  const ofRun = (key: 'schema' | 'hold_out_like') => (asks && !disabledBy(key, recipe) ? recipe[key] : undefined)
  const [schemaFile, likeRun] = [ofRun('schema'), ofRun('hold_out_like')]
  const schema = schemaFile === undefined ? undefined : await readSchema(schemaFile)
  const held_out_keys = likeRun === undefined ? undefined : await heldOutKeysOf(context, likeRun)
  await using reader = context.supervisor.start('reader')
  using memory = new PeakMemory(reader)
  const { summary, warnings, prompts, held_out, template, trained_prompts, task } = await reader.call(
    'tokenize',
    {
      ...Reading.parse(recipe),
      ...{ method, data, eval_data, eval_fraction, max_length, seed },
      max_rows: rowLimit(recipe, bytes),
      tool_template: recipe.tool_template,
      thinking: recipe.thinking,
      trained_at: created_at,
      legacy_prompts,
      vision: visionOf(model, recipe),
      model: model.path,
      asks,
      text_only: textOnly,
      train_out: files.train,
      eval_out: files.eval,
      variations_out: asks && recipe.augment && !disabledBy('augment', recipe) ? files.variations : undefined,
      rows_out: files.heldOutRows,
      keys_out: files.heldOutKeys,
      every_row: everyRow,
      schema,
      held_out_keys,
      trained_columns: trainedColumns,
      picture_question: pictureQuestion,
    },
    { signal, onUpdate: report },
  )
  await writeFile(files.prompts, JSON.stringify(prompts))
  await writeFile(files.heldOut, JSON.stringify(held_out))
  await writeFile(files.trainedPrompts, JSON.stringify(trained_prompts))
  if (template !== null) await writeFile(files.template, template)
  if (task) await writeFile(files.task, JSON.stringify(task))
  if (task && asks) await recordSource(folder, recipe)
  return { recipe, model, data: summary, warnings, task, created_at, peak_mb: await memory.sample() }
}

/** Describes a run's starting point for the trainer. `folder` holds the run's input files. */
export function stageFor(recipe: Recipe, model: Model, folder: string, threads: number): Stage {
  const { start } = inputFiles(folder)
  const engine = { model: model.path, device: recipe.device, kernels: recipe.kernels, threads }
  return { engine, recipe, start: existsSync(start) ? start : null, vision: visionOf(model, recipe) }
}

export function jobFor(recipe: Recipe, model: Model, folder: string, threads: number): Job {
  const files = inputFiles(folder)
  return {
    ...stageFor(recipe, model, folder, threads),
    train: files.train,
    eval: existsSync(files.eval) ? files.eval : null,
    ...(existsSync(files.variations) && { variations: files.variations }),
  }
}

/** The job of a run that is ready to train. A distillation's rows are then those that its teacher has gone through. */
export function trainingJobFor(recipe: Recipe, model: Model, folder: string, threads: number): Job {
  const job = jobFor(recipe, model, folder, threads)
  if (!hasTeacherPass(recipe.method)) return job
  return { ...job, train: teacherFileOf(job.train), eval: job.eval && teacherFileOf(job.eval) }
}
