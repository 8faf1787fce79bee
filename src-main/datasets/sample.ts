/**
 * Random sampling of a large dataset. Tokenizing is about fifty times slower than reading, so a run that needs few of a
 * file's rows tokenizes only those.
 */
import type { Recipe } from '../contract/recipe'
import { Random } from '../formats/random'
import { RowProblem } from '../formats/row-problem'
import { nameOfAll } from './rejections'
import { type ReadRow, readRows } from './rows'
import type { RowSource } from './survey'

const LARGE_BYTES = 100e6
const MIN_ROWS = 10_000

/**
 * Returns how many rows to sample from `bytes` of data, or undefined to use them all. A shuffled run with `max_steps`
 * sees only a random part of a large file. It gets twice the rows that it needs, as some may be too long to use.
 */
export function rowLimit(
  recipe: Pick<Recipe, 'max_rows' | 'max_steps' | 'batch_size' | 'shuffle' | 'eval_fraction'>,
  bytes: number,
): number | undefined {
  const { max_rows, max_steps, batch_size, shuffle, eval_fraction } = recipe
  if (max_rows !== undefined || max_steps === undefined || shuffle === 'none' || bytes < LARGE_BYTES) return max_rows
  return Math.max(MIN_ROWS, Math.ceil((2 * max_steps * batch_size) / (1 - eval_fraction)))
}

/**
 * Yields a uniform sample of `wanted` usable rows, and every unusable row so that it can be reported. The file is read
 * twice, the first time to count the rows.
 */
export async function* sampleRows(source: RowSource, wanted: number, seed: number): AsyncGenerator<ReadRow> {
  const pass = (before: number): RowSource => ({
    ...source,
    onBytes: (done, total) => source.onBytes?.(Math.floor((before * total + done) / 2), total),
  })
  let remaining = 0
  for await (const { value } of readRows(pass(0))) if (!(value instanceof RowProblem)) remaining++
  if (remaining > wanted) {
    const [some, all] = [wanted.toLocaleString('en'), remaining.toLocaleString('en')]
    source.onNote?.(`Took a random ${some} of the ${all} rows of ${nameOfAll(source)}. \`max_rows\` sets how many.`)
  }

  const random = new Random(seed, 'sample')
  let needed = wanted
  for await (const row of readRows(pass(1))) {
    if (row.value instanceof RowProblem) yield row
    else if (random.next() * remaining-- < needed) {
      needed--
      yield row
    }
  }
}
