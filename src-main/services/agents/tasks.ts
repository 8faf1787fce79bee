/** Reads a recipe's tasks, and has its environment check them, before a run exists. */
import { describeRow, type Question } from '../../contract/dataset'
import { builtInEnvironments, isBuiltIn } from '../../contract/environments'
import { WhetstoneError } from '../../contract/errors'
import { distinctPictures, picturesIn } from '../../contract/picture'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { Recipe } from '../../contract/recipe'
import type { DataSummary } from '../../contract/run'
import { limits } from '../../datasets/limits'
import { excerptOf, noUsableRows } from '../../datasets/rejections'
import { EnvironmentProcess, startingProgress } from '../../rl/host/environment-process'
import type { Context } from '../../runtime/context'
import { checkFile } from '../../runtime/disk'
import type { StoredTask } from '../../store/tasks'

/** Checks that `environment` is built in or is an existing module, and in that case stores the resolved path. */
async function checkEnvironment(recipe: Recipe): Promise<void> {
  if (isBuiltIn(recipe.environment)) return
  if (!/\.[cm]?[jt]s$/.test(recipe.environment)) {
    const hint = `Name ${builtInEnvironments.join(', ')}, or a JavaScript or TypeScript file.`
    throw new WhetstoneError('bad_recipe', `There is no environment "${recipe.environment}".`, hint)
  }
  recipe.environment = await checkFile(recipe.environment)
}

export const picturesOfTasks = (tasks: StoredTask[]) =>
  distinctPictures(tasks.flatMap(({ content }) => picturesIn(content.prompt)))

/**
 * With `check`, it starts the environment and drops the tasks that the environment cannot use. A picture that has no
 * prompt is asked `pictureQuestion`, if that is given.
 */
export async function prepareTasks(
  context: Context,
  recipe: Recipe,
  { signal, report }: CallContext<Progress>,
  { check, pictureQuestion }: { check: boolean; pictureQuestion?: string | undefined },
): Promise<{ tasks: StoredTask[]; data: DataSummary; warnings: string[]; questions: Question[] }> {
  await checkEnvironment(recipe)
  await using reader = context.supervisor.start('reader')
  const input = { ...recipe, picture_question: pictureQuestion }
  const { tasks: read, summary, warnings, questions } = await reader.call('tasks', input, { signal, onUpdate: report })

  if (check) report(startingProgress(recipe))
  await using environment = check ? await EnvironmentProcess.open(context, recipe, signal) : undefined
  const unfit = new Map(
    (await environment?.check(read.map(({ task }) => task)))?.map(({ row, reason }) => [read[row - 1]!, reason]),
  )
  const rejected = [...unfit].map(([{ task, held_out, ...place }, reason]) => ({
    ...place,
    reason: held_out && recipe.eval_data ? `In the held-out file: ${reason}` : reason,
    text: excerptOf(JSON.stringify(task)),
  }))
  const tasks = read
    .filter((entry) => !unfit.has(entry))
    .map(({ task, held_out }, index) => ({ task: index + 1, held_out, content: task }))
  const eval_rows = tasks.filter(({ held_out }) => held_out).length
  if (tasks.length === eval_rows) {
    const hint = `Mend the rows. docs/environments.md says what each environment needs of a task.`
    throw noUsableRows(
      { path: recipe.data, more_data: recipe.more_data },
      summary.train_rows + summary.dropped + (recipe.eval_data ? 0 : summary.eval_rows),
      rejected,
      hint,
    )
  }
  if (rejected[0])
    warnings.push(
      `The environment cannot use ${rejected.length} of the tasks. ${describeRow(rejected[0])}: ${rejected[0].reason}`,
    )

  const { length: pictures } = picturesOfTasks(tasks)
  const data = {
    ...summary,
    ...(pictures > 0 && { pictures }),
    train_rows: tasks.length - eval_rows,
    eval_rows,
    dropped: summary.dropped + rejected.length,
    rejected: [...summary.rejected, ...rejected].slice(0, limits.rejections),
  }
  return { tasks, data, questions, warnings: [...warnings, ...(environment?.traits.warnings ?? [])] }
}
