/** Scores an export on its run's task, beside the weights that it was made from. */
import { toFailure } from '../../contract/errors'
import type { TaskCheck } from '../../contract/export'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { Run } from '../../contract/run'
import { type TaskExample, taskKinds } from '../../contract/task'
import type { Trained } from '../../contract/workers/trainer'
import { isBuiltInMetric } from '../../metrics/task/registry'
import { differences, taskScores } from '../../metrics/task/score'
import type { Context } from '../../runtime/context'
import { runFiles } from '../../runtime/run-files'
import { metricsFor } from '../scores/chosen-metrics'
import { testOfRun } from '../scores/run-test'
import { scoreExamples } from '../scores/task-scoring'
import type { Target } from '../targets'

type RunTarget = Target & { run: Run }
type Call = CallContext<Progress>

/** The check takes the first of the rows that the run scored, up to this many, and up to about 10,000 tokens. */
const [MAX_ROWS, MAX_CHARACTERS] = [200, 40_000]

function firstExamples(examples: TaskExample[]): TaskExample[] {
  let left = MAX_CHARACTERS
  return examples.slice(0, MAX_ROWS).filter(({ messages, answer }) => {
    const fits = left > 0
    // A system prompt is usually shared, and is then computed only once.
    for (const { role, content } of [...messages, answer]) if (role !== 'system') left -= content.length
    return fits
  })
}

async function compare(context: Context, target: RunTarget, exported: Trained, call: Call): Promise<TaskCheck> {
  const { run, model } = target
  const { folder, log } = runFiles(context.home, run.run)
  const { task, examples } = await testOfRun({ recipe: run.recipe, model, folder })
  // An export asks no judge and runs no module, since those may cost money or be gone by now.
  const metric = metricsFor(run.recipe, task).find(isBuiltInMetric) ?? taskKinds[task.kind].metrics[0]
  const test = { task, examples: firstExamples(examples), metrics: [metric], log }
  const measure = async (trained: Trained | null, subject: string) =>
    (await scoreExamples(context, { ...target, trained }, test, { ...call, subject })).measurements
  const ofRun = await measure(target.trained, 'the trained model')
  const ofFile = await measure(exported, 'the exported file')
  return {
    metric,
    rows: test.examples.length,
    trained: taskScores(ofRun).metrics[metric]!,
    exported: taskScores(ofFile).metrics[metric]!,
    difference: differences(ofFile, ofRun, run.recipe.seed)[metric]!,
  }
}

/** A failure to score is only a warning, since the file has been written and its loss checked. */
export async function checkOnTask(
  context: Context,
  target: RunTarget,
  exported: Trained,
  call: Call,
): Promise<{ task?: TaskCheck; warning?: string }> {
  try {
    return { task: await compare(context, target, exported, call) }
  } catch (error) {
    const { code, message } = toFailure(error)
    if (call.signal.aborted || code === 'cancelled') throw error
    return { warning: `The file could not be scored on the run's task. ${message}` }
  }
}
