/** Splits a step's batch into one shard for each rank. A shard may be empty. */
import type { AgentBatch } from '../../contract/workers/trainer'
import { elementCount } from '../../formats/ggml-types'
import type { ModelSpec } from '../../models/model-spec'
import { packedLength } from '../packing'
import type { Row } from '../rows'

/** Returns the cost of one trained token's logits, relative to the cost of one token through all the layers. */
export function logitCost({ shapes, adaptable, output }: Pick<ModelSpec, 'shapes' | 'adaptable' | 'output'>): number {
  const size = (name: string) => elementCount(shapes.get(name)!)
  return size(output) / [...adaptable.keys()].reduce((total, name) => total + size(name), 0)
}

interface Shard {
  rows: { row: Row; cost: number }[]
  cost: number
}

/**
 * Balances rows among ranks: the costliest row goes first, each to the rank with the least work, and swaps then even
 * out the rest. A prefix that all rows share is left out of their costs, since each rank computes it once.
 */
export function shardRows(rows: readonly Row[], ranks: number, logitCost: number): Row[][] {
  const first = rows[0]?.examples[0]!.tokens ?? []
  const commonPrefix = Math.min(
    ...rows.map(
      ({ examples }) => (examples[0]!.tokens.findIndex((token, at) => token !== first[at]) + 1 || first.length) - 1,
    ),
  )
  const costed = rows.map((row) => {
    const trained = row.examples.reduce((total, { trained }) => trained.reduce((sum, is) => sum + is, total), 0)
    return { row, cost: Math.max(1, packedLength(row) - commonPrefix) + Math.round(logitCost * trained) }
  })
  const shards = Array.from({ length: ranks }, (): Shard => ({ rows: [], cost: 0 }))
  const lightest = () => shards.reduce((min, shard) => (shard.cost < min.cost ? shard : min))
  const heaviest = () => shards.reduce((max, shard) => (shard.cost > max.cost ? shard : max))
  for (const entry of costed.sort((one, other) => other.cost - one.cost)) {
    const shard = lightest()
    shard.rows.push(entry)
    shard.cost += entry.cost
  }
  while (swapToBalance(heaviest(), lightest()));
  return shards.map(({ rows }) => rows.map(({ row }) => row))
}

/** Swaps the pair of rows that brings two shards' costs closest. Returns false if no swap helps. */
function swapToBalance(heavy: Shard, light: Shard): boolean {
  let best: { from: number; to: number; moved: number } | undefined
  const gapAfter = (moved = 0) => Math.abs(heavy.cost - light.cost - 2 * moved)
  for (const [from, given] of heavy.rows.entries()) {
    for (const [to, taken] of light.rows.entries()) {
      const moved = given.cost - taken.cost
      if (gapAfter(moved) < gapAfter(best?.moved)) best = { from, to, moved }
    }
  }
  if (!best) return false
  heavy.rows[best.from] = light.rows.splice(best.to, 1, heavy.rows[best.from]!)[0]!
  heavy.cost -= best.moved
  light.cost += best.moved
  return true
}

/** Splits items into contiguous shards of about equal weight. */
export function shardInOrder<Item>(
  items: readonly Item[],
  ranks: number,
  weigh: (item: Item) => number = () => 1,
): Item[][] {
  const total = items.reduce((sum, item) => sum + weigh(item), 0)
  const shards = Array.from({ length: ranks }, (): Item[] => [])
  let before = 0
  for (const item of items) {
    shards[Math.min(ranks - 1, Math.floor((ranks * (before + weigh(item) / 2)) / (total || 1)))]!.push(item)
    before += weigh(item)
  }
  return shards
}

/**
 * Splits an RL batch into contiguous shards, since a group's episodes share their prompt. Only rank 0 keeps the batch's
 * token count and metrics, so that they are counted once.
 */
export function shardExperiences(batch: AgentBatch, ranks: number): AgentBatch[] {
  const shards = shardInOrder(batch.experiences, ranks, ({ episodes }) =>
    episodes
      .flatMap((turns) => turns.slice(-1))
      .reduce((sum, { prompt, tokens }) => sum + prompt.length + tokens.length, 0),
  )
  return shards.map((experiences, rank) => ({ ...batch, experiences, ...(rank > 0 && { tokens: 0, measures: {} }) }))
}
