import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { LossScore } from '../../contract/run'
import type { ScoreJob } from '../../contract/workers/trainer'
import { openExamples } from '../../tokenization/teacher-file'
import { objectiveFor } from '../objectives/registry'
import { openModel } from '../open-model'
import { encodeRows } from '../pictures'
import { rowsOf } from '../rows'
import { score } from '../scoring'
import { openPolicy, openReference } from './setup'

/** Scores a model, with or without trained weights, on a token file by the recipe's objective. */
export async function evaluate(job: ScoreJob, { signal, report }: CallContext<Progress>): Promise<LossScore> {
  using data = openExamples(job.tokens)
  using model = await openModel(job.engine)
  using reference = await openReference(model, job)
  using policy = await openPolicy(model, job, job.trained)
  const rows = rowsOf(data, job.recipe.method)
  await encodeRows({ tokenFile: job.tokens, vision: job.vision, rows: [rows] }, model.device, { signal, report })
  const onRows = (done: number, total: number) => report({ label: 'Scoring', done, total, unit: 'rows' })
  return await score(policy, objectiveFor(job.recipe, reference, rows), rows, { signal, onRows })
}
