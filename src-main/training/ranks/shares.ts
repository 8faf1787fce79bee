/** How a step's batch is divided among ranks. A rank may get nothing. */
import type { AgentBatch } from '../../contract/workers/trainer'
import { packedLength } from '../packing'
import type { Row } from '../rows'

/** Longest first, each to the rank with the fewest tokens. A beginning that all rows share costs each rank once. */
export function shareRows(rows: readonly Row[], ranks: number): Row[][] {
  const first = rows[0]?.examples[0]!.tokens ?? []
  const common = Math.min(
    ...rows.map(
      ({ examples }) => (examples[0]!.tokens.findIndex((token, at) => token !== first[at]) + 1 || first.length) - 1,
    ),
  )
  const shares = Array.from({ length: ranks }, () => ({ rows: [] as Row[], tokens: 0 }))
  const sized = rows.map((row) => ({ row, tokens: Math.max(1, packedLength(row) - common) }))
  for (const { row, tokens } of sized.sort((one, other) => other.tokens - one.tokens)) {
    const lightest = shares.reduce((least, share) => (share.tokens < least.tokens ? share : least))
    lightest.rows.push(row)
    lightest.tokens += tokens
  }
  return shares.map(({ rows }) => rows)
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
export function shareLessons(batch: AgentBatch, ranks: number): AgentBatch[] {
  const shares = shareInOrder(batch.lessons, ranks, ({ episodes }) =>
    episodes
      .flatMap((turns) => turns.slice(-1))
      .reduce((sum, { prompt, tokens }) => sum + prompt.length + tokens.length, 0),
  )
  return shares.map((lessons, rank) => ({ ...batch, lessons, ...(rank > 0 && { tokens: 0, measures: {} }) }))
}
