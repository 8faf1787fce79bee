import { join } from 'node:path'
import { checkpointName } from '../../contract/checkpoint'
import { toFailure, WhetstoneError } from '../../contract/errors'
import type { Caller } from '../../contract/protocol'
import { disabledBy } from '../../contract/recipe-rules'
import { rankingMetric } from '../../contract/scoring-recipe'
import type { taskScoreCalls } from '../../contract/workers/task-score'
import type { Trained, TrainJob } from '../../contract/workers/trainer'
import { writeAtomically } from '../../formats/atomic'
import { openExamples } from '../../tokenization/teacher-file'
import type { Examples } from '../../tokenization/token-file'
import { logitCost, shardRows } from '../distributed/sharding'
import { budgetActivations, memoryWarning } from '../memory'
import { objectiveFor } from '../objectives/registry'
import { openForTraining } from '../open-model'
import { packedLength } from '../packing'
import { encodeRows, tileNamesOf } from '../pictures'
import { longestRow, rowsOf } from '../rows'
import { score } from '../scoring'
import { runTrainer, type TrainCall } from './run-trainer'
import { setUp } from './setup'

/** Trains a language model on token files, by an offline method such as SFT, DPO or KTO. A follower has no `host`. */
export async function train(
  job: TrainJob,
  call: TrainCall,
  host?: Caller<typeof taskScoreCalls>,
): Promise<{ finished: boolean }> {
  const { recipe } = job
  const { signal, report } = call
  using data = openExamples(job.train)
  using heldOut = job.eval === null ? null : openExamples(job.eval)
  using varied = job.variations === undefined ? undefined : openExamples(job.variations)
  using model = await openForTraining(job)
  const trainedRows = rowsOf(data, recipe.method)
  const pictured = { tokenFile: job.train, vision: job.vision, rows: [trainedRows] }
  await encodeRows(
    { ...pictured, rows: [trainedRows, ...(heldOut ? [rowsOf(heldOut, recipe.method)] : [])] },
    model.device,
    {
      signal,
      report: (progress) => report({ event: 'progress', progress }),
    },
  )
  budgetActivations(model, recipe)
  const warning = memoryWarning(model, recipe, packedLength(longestRow(trainedRows)))
  if (warning) model.device.warnings.push(warning)
  using training = await setUp(model, trainedRows, job, varied && rowsOf(varied, recipe.method))
  const { source, learner, policy, tuning, reference, objective } = training

  function scorer(file: Examples) {
    const rows = rowsOf(file, recipe.method)
    const evalObjective = objectiveFor(recipe, reference, rows)
    const onRows = (done: number, total: number) =>
      report({ event: 'progress', progress: { label: 'Scoring the held-out rows', done, total, unit: 'rows' } })
    // Score step 0 without the adapter, so that NaN is reported as a bad model and not as divergence.
    const initialPolicy = recipe.tuning === 'lora' && job.start === null ? reference : policy
    return async (step: number) => {
      const result = await score(step === 0 ? initialPolicy : policy, evalObjective, rows, { signal, onRows })
      const message = evalObjective.warning?.(result)
      if (message) report({ event: 'warning', message })
      return { ...result, ...(await scoreTask(step)) }
    }
  }

  async function writeWeights(name: string): Promise<Trained> {
    const path = join(job.snapshots, `${name}.gguf`)
    await writeAtomically(path, (temporary) => tuning.write(temporary))
    return { tuning: recipe.tuning, path }
  }

  /** Has the host score the weights on the task, if one of its metrics ranks the checkpoints. */
  async function scoreTask(step: number) {
    if (!host || rankingMetric(recipe) === undefined) return undefined
    try {
      const trained = step === 0 ? null : await writeWeights(`scored-${step}`)
      return await host.call('scoreTask', { trained }, { signal })
    } catch (cause) {
      // The trainer saves a checkpoint for these two errors, so that a resume can score this step again.
      signal.throwIfAborted()
      const { message, hint } = toFailure(cause)
      throw new WhetstoneError('scoring_failed', `Step ${step} could not be scored. ${message}`, hint, { cause })
    }
  }

  async function snapshot(step: number): Promise<void> {
    report({ event: 'snapshot', step, trained: await writeWeights(checkpointName(step)) })
  }

  const tiles = job.processGroup && [...(await tileNamesOf(pictured))]
  return await runTrainer({ ...job, tiles }, { model, device: model.device, microBatch: policy.limits.tokens }, call, {
    source,
    learner,
    shardBatch: (rows, ranks) => shardRows(rows, ranks, logitCost(model.spec)),
    divergenceThreshold: (firstLoss) => objective.divergenceThreshold(firstLoss),
    score: heldOut ? scorer(heldOut) : undefined,
    snapshot: recipe.sample_replies > 0 && !disabledBy('sample_replies', recipe) ? snapshot : undefined,
  })
}
