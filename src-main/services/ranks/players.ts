/** Spreads an agent's episodes over the samplers of every rank. The leader's trainer carries them there and back. */
import type { Slot } from '../../agents/attempt'
import type { EpisodeRecord } from '../../agents/records'
import { type Arena, everyOne, type Play } from '../agents/arena'
import type { WorkerOf } from '../supervisor'

export class Players {
  /** While it is training. Without it, all is played here. */
  trainer: WorkerOf<'trainer'> | undefined
  private readonly lent = new Set<{ adapter: string | null }>()

  constructor(
    private readonly arena: Arena,
    private readonly ranks: number,
  ) {}

  /** Whether a sampler may yet have to load this adapter. */
  uses(path: string): boolean {
    return this.arena.uses(path) || [...this.lent].some(({ adapter }) => adapter === path)
  }

  /** Each rank takes a run of neighbours, since those share a prompt. */
  play(slots: readonly Slot[], play: Play): Promise<void> {
    const { trainer, arena } = this
    if (!trainer || this.ranks === 1 || arena.isExclusive) return arena.play(slots, play)
    const edge = (rank: number) => Math.ceil((slots.length * rank) / this.ranks)
    const shares = Array.from({ length: this.ranks }, (_, rank) => slots.slice(edge(rank), edge(rank + 1)))
    return everyOne(
      shares.map(async (share, rank) => {
        if (share.length === 0) return
        if (rank === 0) return arena.play(share, play)
        const policy = { ...play.policy() }
        this.lent.add(policy)
        const onUpdate = (episodes: unknown) => play.onEnded(episodes as EpisodeRecord[])
        await trainer
          .call(
            'playOn',
            { rank, slots: share, temperature: play.temperature, ...policy },
            { signal: play.signal, onUpdate },
          )
          .finally(() => this.lent.delete(policy))
      }),
    )
  }
}
