import { join } from 'node:path'
import { checkpointName } from '../../contract/checkpoint'
import type { TrainJob } from '../../contract/workers/trainer'
import { TokenFile } from '../../datasets/token-file'
import { writeAtomically } from '../../formats/atomic'
import { budgetActivations, shortage } from '../memory'
import { objectiveFor } from '../objectives/objectives'
import { openForTraining } from '../open-model'
import { packedLength } from '../packing'
import { longestRow, rowsOf } from '../rows'
import { score } from '../scoring'
import { logitCost, shareRows } from '../ranks/shares'
import { follow, type TrainCall } from './follow'
import { setUp } from './setup'

export async function train(job: TrainJob, call: TrainCall): Promise<{ finished: boolean }> {
  const { recipe } = job
  const { signal, report } = call
  using data = TokenFile.open(job.train)
  using heldOut = job.eval === null ? null : TokenFile.open(job.eval)
  using model = await openForTraining(job)
  const trainedRows = rowsOf(data, recipe.method)
  budgetActivations(model, recipe)
  const short = shortage(model, recipe, packedLength(longestRow(trainedRows)))
  if (short) model.device.warnings.push(short)
  using training = await setUp(model, trainedRows, job)
  const { source, learner, policy, tuning, start, objective } = training

  function scorer(file: TokenFile) {
    const rows = rowsOf(file, recipe.method)
    const judged = objectiveFor(recipe, start, rows)
    const onRows = (done: number, total: number) =>
      report({ event: 'progress', progress: { label: 'Scoring the held-out rows', done, total, unit: 'rows' } })
    // A loss that is not finite before anything is trained is then laid to the model.
    const first = recipe.tuning === 'lora' && job.start === null ? start : policy
    return async (step: number) => {
      const result = await score(step === 0 ? first : policy, judged, rows, { signal, onRows })
      const message = judged.concern?.(result)
      if (message) report({ event: 'warning', message })
      return result
    }
  }

  async function snapshot(step: number): Promise<void> {
    const path = join(job.snapshots, `${checkpointName(step)}.gguf`)
    await writeAtomically(path, (temporary) => tuning.write(temporary))
    report({ event: 'snapshot', step, trained: { tuning: recipe.tuning, path } })
  }

  return await follow(job, { device: model.device, microBatch: policy.limits.tokens }, call, {
    source,
    learner,
    divide: (rows, ranks) => shareRows(rows, ranks, logitCost(model.blueprint)),
    hopeless: (firstLoss) => objective.hopeless(firstLoss),
    score: heldOut ? scorer(heldOut) : undefined,
    snapshot: recipe.sample_replies > 0 ? snapshot : undefined,
  })
}
