/** How a step's batch is divided among ranks. A rank may get nothing. */
import type { AgentBatch } from '../../contract/workers/trainer'
import { elementCount } from '../../formats/ggml-types'
import type { ModelSpec } from '../../models/model-spec'
import { packedLength } from '../packing'
import type { Row } from '../rows'

/** What one trained token's logits cost, in tokens through the layers. */
export function logitCost({ shapes, adaptable, output }: Pick<ModelSpec, 'shapes' | 'adaptable' | 'output'>): number {
  const size = (name: string) => elementCount(shapes.get(name)!)
  return size(output) / adaptable.reduce((total, name) => total + size(name), 0)
}

interface Share {
  rows: { row: Row; cost: number }[]
  cost: number
}

/** Costliest first, each to the rank with the least work. A beginning that all rows share costs each rank once. */
export function shareRows(rows: readonly Row[], ranks: number, logitCost: number): Row[][] {
  const first = rows[0]?.examples[0]!.tokens ?? []
  const common = Math.min(
    ...rows.map(
      ({ examples }) => (examples[0]!.tokens.findIndex((token, at) => token !== first[at]) + 1 || first.length) - 1,
    ),
  )
  const costed = rows.map((row) => {
    const trained = row.examples.reduce((total, { trained }) => trained.reduce((sum, is) => sum + is, total), 0)
    return { row, cost: Math.max(1, packedLength(row) - common) + Math.round(logitCost * trained) }
  })
  const shares = Array.from({ length: ranks }, (): Share => ({ rows: [], cost: 0 }))
  const lightest = () => shares.reduce((least, share) => (share.cost < least.cost ? share : least))
  const heaviest = () => shares.reduce((most, share) => (share.cost > most.cost ? share : most))
  for (const entry of costed.sort((one, other) => other.cost - one.cost)) {
    const share = lightest()
    share.rows.push(entry)
    share.cost += entry.cost
  }
  while (narrowGap(heaviest(), lightest()));
  return shares.map(({ rows }) => rows.map(({ row }) => row))
}

/** Exchanges the two rows that bring the shares closest, if any do. */
function narrowGap(heavy: Share, light: Share): boolean {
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

/** Runs of neighbours, of about equal weight. */
export function shareInOrder<Item>(
  items: readonly Item[],
  ranks: number,
  weigh: (item: Item) => number = () => 1,
): Item[][] {
  const total = items.reduce((sum, item) => sum + weigh(item), 0)
  const shares = Array.from({ length: ranks }, (): Item[] => [])
  let before = 0
  for (const item of items) {
    shares[Math.min(ranks - 1, Math.floor((ranks * (before + weigh(item) / 2)) / (total || 1)))]!.push(item)
    before += weigh(item)
  }
  return shares
}

/** In order, since a group's episodes share their prompt. The step's own figures are counted once. */
export function shareExperiences(batch: AgentBatch, ranks: number): AgentBatch[] {
  const shares = shareInOrder(batch.experiences, ranks, ({ episodes }) =>
    episodes
      .flatMap((turns) => turns.slice(-1))
      .reduce((sum, { prompt, tokens }) => sum + prompt.length + tokens.length, 0),
  )
  return shares.map((experiences, rank) => ({ ...batch, experiences, ...(rank > 0 && { tokens: 0, measures: {} }) }))
}
