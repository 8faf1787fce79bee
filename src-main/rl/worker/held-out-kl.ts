import type { KlJob } from '../../contract/workers/trainer'
import { mean } from '../../metrics/measure'
import { openPolicy, openReference } from '../../training/jobs/setup'
import { openModel } from '../../training/open-model'
import { openTeacher } from '../../training/teacher/open-teacher'
import { episodeRows } from './episode-rows'
import { predictAll } from './objectives/grpo'
import { meanKl } from './objectives/surrogate'

/**
 * Estimates how far a policy is from its teacher, or else from its run's start, on episodes that it played. The unit is
 * nats per token.
 */
export async function measureKl(job: KlJob, signal: AbortSignal): Promise<number> {
  using model = await openModel(job.engine)
  using other = await (job.teacher ? openTeacher(job, job.teacher) : openReference(model, job))
  using policy = await openPolicy(model, job, job.trained)
  const rows = episodeRows(job.episodes.map((turns) => ({ episodes: [turns], advantage: 0 })))
  const [ours, theirs] = [await predictAll(policy, rows, signal), await predictAll(other, rows, signal)]
  if (!job.teacher) return mean(rows.map((row) => meanKl(ours.get(row)!, theirs.get(row)!)))
  // `meanKl` suits two models that are close. Between distant ones, the plain mean of the log-ratios varies far less.
  return mean(rows.flatMap((row) => ours.get(row)!.map((value, at) => value - theirs.get(row)![at]!)))
}
