/** Spreads an agent's episodes over the samplers of every rank. The leader's trainer carries them there and back. */
import type { EpisodeRecord } from '../../contract/episode-record'
import type { WorkerOf } from '../../runtime/supervisor'
import type { RolloutRequest } from '../common/episode-runner'
import { everyOne, type Play, type RolloutPool } from './rollout-pool'

export class DistributedRollouts {
  /** While it is training. Without it, all is played here. */
  trainer: WorkerOf<'trainer'> | undefined
  private readonly lent = new Set<{ adapter: string | null }>()

  constructor(
    private readonly pool: RolloutPool,
    private readonly ranks: number,
  ) {}

  /** Whether a sampler may yet have to load this adapter. */
  uses(path: string): boolean {
    return this.pool.uses(path) || [...this.lent].some(({ adapter }) => adapter === path)
  }

  /** Each rank takes a run of neighbours, since those share a prompt. */
  play(requests: readonly RolloutRequest[], play: Play): Promise<void> {
    const { trainer, pool } = this
    if (!trainer || this.ranks === 1 || pool.isExclusive) return pool.play(requests, play)
    const edge = (rank: number) => Math.ceil((requests.length * rank) / this.ranks)
    const shares = Array.from({ length: this.ranks }, (_, rank) => requests.slice(edge(rank), edge(rank + 1)))
    return everyOne(
      shares.map(async (share, rank) => {
        if (share.length === 0) return
        if (rank === 0) return pool.play(share, play)
        const policy = { ...play.policy() }
        this.lent.add(policy)
        const onUpdate = (episodes: unknown) => play.onEnded(episodes as EpisodeRecord[])
        await trainer
          .call(
            'playOn',
            { rank, requests: share, temperature: play.temperature, ...policy },
            { signal: play.signal, onUpdate },
          )
          .finally(() => this.lent.delete(policy))
      }),
    )
  }
}
