/** Chooses a learning rate by training briefly at a few rates, for `learning_rate: auto`. */
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import { learningRate } from '../../contract/schedules'
import type { ProbeJob, RateTrial } from '../../contract/workers/trainer'
import { Epochs } from '../../datasets/batches'
import { Random } from '../../formats/random'
import { toFailure } from '../../contract/errors'
import { openExamples } from '../../tokenization/teacher-file'
import { steps } from '../loop'
import { budgetActivations } from '../memory'
import { objectiveFor } from '../objectives/registry'
import { openModel } from '../open-model'
import { encodeRows } from '../pictures'
import { searchRate, trialSize } from '../rate-search'
import { type Rows, rowsOf } from '../rows'
import { score } from '../scoring'
import { setUp } from './setup'

function subsetOf(rows: Rows, indices: Uint32Array): Rows {
  return {
    count: indices.length,
    read: (index) => ({ ...rows.read(indices[index]!), index }),
    length: (index) => rows.length(indices[index]!),
  }
}

/** It reads only training rows, so the choice does not flatter the held-out score. */
export async function probeRate(
  job: ProbeJob,
  { signal, report }: CallContext<Progress>,
): Promise<{ rate: number; trials: RateTrial[] }> {
  using data = openExamples(job.train)
  const rows = rowsOf(data, job.recipe.method)
  const order = new Random(job.recipe.seed, 'rate probe').permutation(rows.count)
  const runSteps = new Epochs(rows.count, job.recipe).steps
  const { steps: trialSteps, scoredRows: scoredCount } = trialSize(rows.count, runSteps)
  if (scoredCount === 0) return { rate: job.usual, trials: [] }
  const [scored, trained] = [
    subsetOf(rows, order.subarray(0, scoredCount)),
    subsetOf(rows, order.subarray(scoredCount)),
  ]

  const warmup_steps = Math.ceil((trialSteps * Math.min(job.recipe.warmup_steps, runSteps)) / runSteps)
  using model = await openModel(job.engine)
  await encodeRows({ tokenFile: job.train, vision: job.vision, rows: [rows] }, model.device, { signal, report })
  budgetActivations(model, job.recipe)

  async function lossAfterTrial(learning_rate: number): Promise<number> {
    const recipe = { ...job.recipe, learning_rate, warmup_steps, max_steps: trialSteps, cycle_steps: undefined }
    using training = await setUp(model, trained, { ...job, recipe })
    const { source, learner, policy, reference } = training
    const rate = (step: number) => learningRate(recipe, step, source.steps)
    const label = `Trying a learning rate of ${learning_rate.toExponential(1)}`
    for await (const { step } of steps({ source, learner, rate, maxNorm: recipe.max_grad_norm || Infinity, signal })) {
      report({ label, done: step, total: source.steps, unit: 'steps' })
    }
    const objective = objectiveFor(recipe, reference, scored)
    try {
      const result = await score(policy, objective, scored, { signal })
      // A preference loss keeps falling at rates that ruin the model, which its objective warns of.
      return objective.warning?.(result) ? Infinity : result.loss
    } catch (error) {
      if (toFailure(error).code === 'diverged') return Infinity
      throw error
    }
  }
  return await searchRate(job.usual, lossAfterTrial)
}
