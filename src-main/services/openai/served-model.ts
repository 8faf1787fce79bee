/** What the server knows of each run or model that it serves. */
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { TaskSpec } from '../../contract/task'
import { samplerFiles } from '../../contract/workers/trainer'
import type { Context } from '../../runtime/context'
import { runFiles } from '../../runtime/run-files'
import { findModel } from '../../store/models'
import { findRun } from '../../store/runs'
import { resolveTarget, type Target } from '../targets'
import { readTask } from '../tasks/files'
import { type Habits, habitsOf } from '../tasks/habits'

export interface ServedModel extends Target, Habits {
  /** The name that `/v1/models` lists: `RUN`, `RUN@STEP` or a model's id. */
  id: string
  /** The GGUF files that a worker loads. */
  files: ReturnType<typeof samplerFiles>
  task: TaskSpec | undefined
}

export async function resolveServed(
  context: Context,
  name: string,
  options?: CallContext<Progress>,
): Promise<ServedModel> {
  const target = await resolveTarget(context, name, options)
  const { run, model, trained } = target
  const task = run && (await readTask(runFiles(context.home, run.run).folder))
  const habits = await habitsOf(context, run)
  return { ...target, ...habits, id: run ? name : model.id, files: samplerFiles(model.path, trained), task }
}

/** Finds the weights that it uses now. What it learnt from its data does not change, and is not read again. */
export async function refreshServed(context: Context, served: ServedModel): Promise<ServedModel> {
  const target = await resolveTarget(context, served.id)
  return { ...served, ...target, files: samplerFiles(target.model.path, target.trained) }
}

export function isRemoved({ db }: Context, { run, model }: ServedModel): boolean {
  return !(run ? findRun(db, run.run) : findModel(db, model.id))
}
