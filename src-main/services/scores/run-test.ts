/** The test that a run's models take: which of its held-out rows, and by which metrics. */
import { WhetstoneError } from '../../contract/errors'
import type { Model } from '../../contract/model'
import type { Recipe } from '../../contract/recipe'
import { listedMetrics } from '../../contract/recipe-rules'
import type { Estimate } from '../../contract/run'
import { visionOf } from '../../contract/template-settings'
import { Random } from '../../formats/random'
import type { Context } from '../../runtime/context'
import { inputFiles } from '../../runtime/run-files'
import { readExamples, readTask } from '../tasks/files'
import { encodingCost, measureFiles, planScoring } from './budget'
import { checkMetricsFit, metricsFor, tryOutsideMetrics } from './chosen-metrics'
import { type GoodPrompt, goodPromptFor } from './good-prompt'
import type { TaskTest } from './task-scoring'

/** A run, or one that is being prepared. `folder` holds its input files. */
export interface RunInputs {
  recipe: Recipe
  model: Model
  folder: string
}

export interface RunTest extends TaskTest {
  goodPrompt: GoodPrompt
  /** The cost of scoring, as a share of the cost of training. */
  costShare: number
}

/**
 * The test after `steps` steps, or after all of them. The rows come in a seeded order, so a shorter test is the start of
 * a longer one, and a resumed run can use the replies that were made when it was stopped.
 */
export async function testOfRun({ recipe, model, folder }: RunInputs, steps?: number): Promise<RunTest> {
  const task = (await readTask(folder))!
  const heldOut = await readExamples(inputFiles(folder).heldOutRows)
  if (heldOut.length === 0)
    throw new WhetstoneError('scoring_failed', 'No held-out row has a reply to score.', 'Hold out more rows.')
  const vision = visionOf(model, recipe)
  const goodPrompt = goodPromptFor(task, model.context_length, vision)
  const sizes = { ...measureFiles(folder, heldOut.length), encoding: encodingCost(heldOut, model, vision) }
  const { rows, costShare } = planScoring({ recipe, task, goodPrompt, ...sizes }, steps)
  const order = new Random(recipe.seed, 'scored rows').permutation(heldOut.length)
  const examples = Array.from(order.subarray(0, rows), (index) => heldOut[index]!)
  const { judge, judge_model } = recipe
  return { task, examples, metrics: metricsFor(recipe, task), judge, judge_model, goodPrompt, costShare }
}

/**
 * Refuses a recipe whose metrics cannot be measured, and returns warnings. Without `triesOutside`, no module is run and
 * no judge is asked.
 */
export async function checkTestOfRun(
  context: Context,
  inputs: RunInputs,
  { signal, triesOutside }: { signal: AbortSignal; triesOutside: boolean },
): Promise<string[]> {
  const test = await testOfRun(inputs)
  const examples = await readExamples(inputFiles(inputs.folder).heldOutRows)
  const warnings = checkMetricsFit(listedMetrics(inputs.recipe), { ...test, examples }, 'bad_recipe')
  if (triesOutside) await tryOutsideMetrics(context, test, 'bad_recipe', signal)
  return warnings
}

/** Adds the time of scoring to an estimate of the training. */
export async function withScoring(estimate: Estimate, inputs: RunInputs): Promise<Estimate> {
  const { examples, costShare } = await testOfRun(inputs)
  const { estimated_seconds, probing_seconds = 0, encoding_seconds = 0 } = estimate
  const scoring_seconds = Math.ceil(costShare * (estimated_seconds - probing_seconds - encoding_seconds))
  return {
    ...estimate,
    estimated_seconds: estimated_seconds + scoring_seconds,
    scoring_seconds,
    scored_rows: examples.length,
  }
}
