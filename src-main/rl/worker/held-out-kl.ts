import type { KlJob } from '../../contract/workers/trainer'
import { mean } from '../../metrics/measure'
import { openPolicy, openReference } from '../../training/jobs/setup'
import { openModel } from '../../training/open-model'
import { episodeRows } from './episode-rows'
import { predictAll } from './objectives/grpo'
import { meanKl } from './objectives/surrogate'

/** Estimates how far a policy has moved from its run's start, on episodes that it played. The unit is nats per token. */
export async function measureKl(job: KlJob, signal: AbortSignal): Promise<number> {
  using model = await openModel(job.engine)
  using reference = await openReference(model, job)
  using policy = await openPolicy(model, job, job.trained)
  const rows = episodeRows(job.episodes.map((turns) => ({ episodes: [turns], advantage: 0 })))
  const [current, start] = [await predictAll(policy, rows, signal), await predictAll(reference, rows, signal)]
  return mean(rows.map((row) => meanKl(current.get(row)!, start.get(row)!)))
}
