/**
 * Spreads rollouts over the samplers of every rank. Requests and episodes travel through the leader's trainer process,
 * which holds the MPI connection.
 */
import type { EpisodeRecord } from '../../contract/episode-record'
import type { Home } from '../../runtime/home'
import type { WorkerOf } from '../../runtime/supervisor'
import type { RolloutRequest } from '../common/episode-runner'
import { PicturePost } from './picture-post'
import { type RolloutOptions, type RolloutPool, waitForAll } from './rollout-pool'

export class DistributedRollouts {
  /** Set while training is in progress. Without it, every rollout runs on this machine. */
  trainer: WorkerOf<'trainer'> | undefined
  /** The policies of the rollouts that are running on other ranks. */
  private readonly remotePolicies = new Set<{ adapter: string | null }>()

  constructor(
    private readonly pool: RolloutPool,
    private readonly ranks: number,
    private readonly home: Home,
  ) {}

  /** Whether a sampler may yet have to load this adapter. */
  uses(path: string): boolean {
    return this.pool.uses(path) || [...this.remotePolicies].some(({ adapter }) => adapter === path)
  }

  /** Each rank gets a contiguous slice of the requests, since neighbours share a prompt. */
  play(requests: readonly RolloutRequest[], options: RolloutOptions): Promise<void> {
    const { trainer, pool } = this
    if (!trainer || this.ranks === 1 || pool.isExclusive) return pool.play(requests, options)
    const boundary = (rank: number) => Math.ceil((requests.length * rank) / this.ranks)
    const shards = Array.from({ length: this.ranks }, (_, rank) => requests.slice(boundary(rank), boundary(rank + 1)))
    return waitForAll(
      shards.map(async (shard, rank) => {
        if (shard.length === 0) return
        if (rank === 0) return pool.play(shard, options)
        const post = new PicturePost(this.home)
        const requests = await post.pack(shard)
        const policy = { ...options.policy() }
        this.remotePolicies.add(policy)
        const onUpdate = (parcel: unknown) =>
          post.later(async () => options.onEnded(await post.unpack<EpisodeRecord[]>(parcel)))
        const input = { rank, requests, temperature: options.temperature, ...policy }
        await post
          .during(trainer.call('playOn', input, { signal: options.signal, onUpdate }))
          .finally(() => this.remotePolicies.delete(policy))
      }),
    )
  }
}
