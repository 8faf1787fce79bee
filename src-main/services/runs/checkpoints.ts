/** The host's side of checkpoints: recording them, deleting old ones, and checking one before it is used. */
import { existsSync, readdirSync, rmSync, statSync } from 'node:fs'
import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { checkpointName, CheckpointState, FORECASTER_FILE, STATE_FILE, weightsFile } from '../../contract/checkpoint'
import { WhetstoneError } from '../../contract/errors'
import { hasCritic } from '../../contract/methods'
import type { Recipe } from '../../contract/recipe'
import { keepsBest } from '../../contract/recipe-rules'
import { isActive, type Run, selectionMetric } from '../../contract/run'
import { traitsOf } from '../../contract/run-kinds'
import type { Trained, TrainUpdate } from '../../contract/workers/trainer'
import { readGguf } from '../../formats/gguf'
import { sha256OfText } from '../../formats/sha256'
import { readModelSpec } from '../../models/supported'
import { trainedCount } from '../../models/trained-shapes'
import type { Context } from '../../runtime/context'
import { checkFreeSpace, freeBytes } from '../../runtime/disk'
import { hashOf } from '../../runtime/file-hashes'
import { runFiles } from '../../runtime/run-files'
import { deleteCheckpoint, findCheckpointHash, insertCheckpoint, writeDurably } from '../../store/checkpoints'
import { listEvaluations } from '../../store/measurements'
import { listNeededSteps } from '../../store/roles'
import { addWarning, findOrigin, findRun, updateRun } from '../../store/runs'

/** A checkpoint stores each parameter and its two Adam moments, all in f32. */
const BYTES_PER_PARAMETER = 12
/** The free space to keep, as a multiple of a checkpoint's size. The margin is for the database and the log. */
const FREE_SPACE_FACTOR = 1.25

/**
 * Deletes the database rows of the checkpoints after `lastStep`, and of the oldest ones beyond `keep_checkpoints`. It
 * also records which checkpoint the run uses. That one, `alsoKept` and any that other runs need are exempt from the
 * limit.
 */
function pruneCheckpointRows({ db }: Context, id: string, lastStep: number, alsoKept?: number): void {
  const { recipe, checkpoints } = findRun(db, id)!
  const valid = checkpoints.filter((step) => step <= lastStep)
  const scored = keepsBest(recipe) ? listEvaluations(db, id).filter(({ step }) => valid.includes(step)) : []
  const chosen =
    scored.sort((one, other) => selectionMetric(one, recipe) - selectionMetric(other, recipe))[0]?.step ??
    valid.at(-1) ??
    null
  const kept = [
    ...valid.slice(-recipe.keep_checkpoints),
    chosen,
    alsoKept,
    ...listNeededSteps(db, id).filter((step) => step <= lastStep),
  ]
  for (const step of checkpoints) if (!kept.includes(step)) deleteCheckpoint(db, id, step)
  updateRun(db, id, { checkpoint: chosen })
}

/** The hashes of a run's recipe, data and model. Each checkpoint records them, so that a resume can detect a change. */
export function hashesOf({ db }: Context, id: string): CheckpointState['hashes'] {
  const { recipe, ...hashes } = findOrigin(db, id)
  return { ...hashes, recipe: sha256OfText(recipe) }
}

function removeFolder(path: string): void {
  try {
    rmSync(path, { recursive: true, force: true })
  } catch {
    // Windows cannot delete a file that chat has loaded. A later `tidyCheckpoints`, or removing the run, deletes it.
  }
}

/** Records a checkpoint that the trainer has saved, and deletes those that are no longer kept. */
export function recordCheckpoint(
  context: Context,
  id: string,
  saved: Extract<TrainUpdate, { event: 'checkpoint' }>,
): void {
  const { step, sha256, last_good } = saved
  const { db, home } = context
  const before = findRun(db, id)!.checkpoints
  writeDurably(db, () => {
    insertCheckpoint(db, id, step, sha256)
    // Keep `last_good` too, since the run may turn out to have diverged by the newest checkpoint.
    pruneCheckpointRows(context, id, step, last_good)
  })
  const kept = findRun(db, id)!.checkpoints
  for (const old of before) if (!kept.includes(old)) removeFolder(runFiles(home, id).checkpoint(old))
}

/** Deletes old checkpoints until the disk has room for the next one. Otherwise no further training could be saved. */
export function makeRoomForNext({ db, home }: Context, id: string): void {
  const { checkpoints, checkpoint: chosen } = findRun(db, id)!
  const kept = [chosen, ...listNeededSteps(db, id)]
  const spare = checkpoints.slice(0, -1).filter((step) => !kept.includes(step))
  if (spare.length === 0) return
  const files = runFiles(home, id)
  const newest = files.checkpoint(checkpoints.at(-1)!)
  const bytes = readdirSync(newest).reduce((total, name) => total + statSync(join(newest, name)).size, 0)
  for (const step of spare) {
    if (freeBytes(newest) >= FREE_SPACE_FACTOR * bytes) return
    writeDurably(db, () => deleteCheckpoint(db, id, step))
    removeFolder(files.checkpoint(step))
    addWarning(db, id, 'The disk is nearly full, so fewer checkpoints are kept than `keep_checkpoints` asks for.')
  }
}

/**
 * Deletes the checkpoints after `lastStep`, any checkpoint files that the database does not record, and the snapshots.
 * The run's trainer must not be writing.
 */
export function tidyCheckpoints(context: Context, id: string, lastStep = Infinity): void {
  writeDurably(context.db, () => pruneCheckpointRows(context, id, lastStep))
  const { checkpoints, snapshots } = runFiles(context.home, id)
  const kept = findRun(context.db, id)!.checkpoints.map(checkpointName)
  const names = existsSync(checkpoints) ? readdirSync(checkpoints) : []
  for (const name of names) if (!kept.includes(name)) removeFolder(join(checkpoints, name))
  removeFolder(snapshots)
}

/**
 * Verifies a checkpoint's files against their hashes, and returns its state or the name of a damaged file. With `only`,
 * it verifies just that file and the state file.
 */
export async function inspectCheckpoint(
  { db, home }: Context,
  id: string,
  step: number,
  only?: string,
): Promise<CheckpointState | { damaged: string }> {
  const folder = runFiles(home, id).checkpoint(step)
  const sha256 = await hashOf(join(folder, STATE_FILE))
  if (!sha256 || sha256 !== findCheckpointHash(db, id, step)) return { damaged: STATE_FILE }
  const state = CheckpointState.safeParse(JSON.parse(await readFile(join(folder, STATE_FILE), 'utf8'))).data
  if (!state)
    throw new WhetstoneError('unreadable_file', `${folder} was written by a newer Whetstone.`, 'Update Whetstone.')
  for (const name of only ? [only] : Object.keys(state.files)) {
    if ((await hashOf(join(folder, name))) !== state.files[name]) return { damaged: name }
  }
  return state
}

/** Returns the path of one file of a checkpoint, after verifying it. */
async function checkedFile(context: Context, run: Run, step: number | null, name: string): Promise<string> {
  if (step === null) {
    const hint = isActive(run.status) ? 'Wait for it to end, or stop it to save what it has learnt.' : 'Train again.'
    throw new WhetstoneError('no_adapter', `The run ${run.run} has not saved a checkpoint.`, hint)
  }
  const others = run.checkpoints.filter((other) => other !== step).map((other) => `${run.run}@${other}`)
  const hint = others.length > 0 ? `Use another: ${others.slice(-10).join(', ')}.` : 'Train again.'
  if (!run.checkpoints.includes(step)) {
    throw new WhetstoneError('not_found', `The run ${run.run} has no checkpoint at step ${step}.`, hint)
  }
  const found = await inspectCheckpoint(context, run.run, step, name)
  const folder = runFiles(context.home, run.run).checkpoint(step)
  if ('damaged' in found)
    throw new WhetstoneError('damaged_checkpoint', `${join(folder, found.damaged)} is missing or damaged.`, hint)
  return join(folder, name)
}

export function notALanguageModel({ run }: Run): WhetstoneError {
  const hint = `Use it with \`whetstone forecast ${run}\`.`
  return new WhetstoneError('bad_request', `The run ${run} trained a forecaster, and not a language model.`, hint)
}

/** Returns the verified weights of a checkpoint. `step` defaults to the checkpoint that the run uses. */
export async function trainedWeights(context: Context, run: Run, step = run.checkpoint): Promise<Trained> {
  if (!traitsOf(run.recipe).hasLanguageModel) throw notALanguageModel(run)
  const { tuning } = run.recipe
  return { tuning, path: await checkedFile(context, run, step, weightsFile[tuning]) }
}

export async function forecasterWeights(context: Context, run: Run, step = run.checkpoint): Promise<string> {
  if (!traitsOf(run.recipe).hasLanguageModel) return checkedFile(context, run, step, FORECASTER_FILE)
  const message = `The run ${run.run} trained a language model, and not a forecaster.`
  throw new WhetstoneError('bad_request', message, 'Name a run of the method `forecast`.')
}

/**
 * Throws when the disk has no room for a run's checkpoints. A new one is complete before an old one is deleted, so a
 * run needs room for two, or for one more if it has `saved` any.
 */
export function checkRoomForCheckpoints({ home }: Context, parameters: number, saved = 0): void {
  checkFreeSpace(home.runs, BYTES_PER_PARAMETER * parameters * Math.max(1, 2 - saved), 'Saving this run')
}

/** The number of parameters that the recipe trains in the GGUF file `model`. A critic is taken to double it. */
export async function countTrainableParameters(model: string, recipe: Recipe): Promise<number> {
  return trainedCount(readModelSpec(await readGguf(model)), recipe) * (hasCritic(recipe.method) ? 2 : 1)
}
