import type { EpisodeRecord } from '../../contract/episode-record'
import type { Measures } from '../../contract/run'
import type { KlJob } from '../../contract/workers/trainer'
import type { Context } from '../../runtime/context'
import type { WorkerOf } from '../../runtime/supervisor'
import { trainedTurns } from '../common/transcripts'

/**
 * Estimates the KL divergence of a policy from its teacher, or else from its run's start, on episodes that it played.
 * With a teacher, the reward is that divergence, negated. `idleTrainer` is the run's own trainer, if that is waiting for
 * the score. Otherwise one is started.
 */
export async function measureHeldOutKl(
  { supervisor }: Context,
  job: Omit<KlJob, 'episodes'>,
  played: readonly EpisodeRecord[],
  signal: AbortSignal,
  idleTrainer?: WorkerOf<'trainer'>,
): Promise<Pick<Measures, 'kl' | 'reward'>> {
  await using started = idleTrainer ? undefined : supervisor.start('trainer')
  const episodes = played.map(trainedTurns).filter((turns) => turns.length > 0)
  const { kl } = await (idleTrainer ?? started)!.call('measureKl', { ...job, episodes }, { signal })
  return { kl, ...(job.teacher && { reward: -kl }) }
}
