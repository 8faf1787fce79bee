import type { Vision } from '../../contract/picture'
import type { AgentBatch } from '../../contract/workers/trainer'
import { tilesIn } from '../../formats/tile-tokens'
import { encodePictures } from '../../models/vision/encode-pictures'
import type { Device } from '../../tensor/device'
import { Leader } from '../../training/distributed/leader'
import { shardExperiences } from '../../training/distributed/sharding'
import { picturesToEncode } from '../../training/pictures'

const tileNamesOf = ({ experiences }: AgentBatch) =>
  new Set(
    experiences.flatMap(({ episodes }) =>
      episodes.flat().flatMap(({ prompt }) => tilesIn(prompt).map(({ name }) => name)),
    ),
  )

/**
 * Sees to it that every rank has the features of its part of a batch. A sampler has usually left them in the cache, but
 * not if it ran on another machine, or the cache has been cleared since.
 */
export async function readyFeatures(
  batch: AgentBatch,
  vision: Vision | undefined,
  device: Device,
  signal: AbortSignal,
) {
  if (!batch.pictures?.length) return
  const missing = picturesToEncode(tileNamesOf(batch), batch.pictures, vision)
  if (missing.length > 0) await encodePictures(missing, vision!, device, { signal })
  const leader = Leader.current
  if (!leader) return
  for (const [rank, shard] of shardExperiences(batch, leader.mpi.size).entries()) {
    if (rank > 0) await leader.sendFeatures(rank, [...tileNamesOf(shard)], signal)
  }
}
