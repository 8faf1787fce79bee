/** Tokenizing is some fifty times slower than reading, so a run that needs few of a file's rows takes only those. */
import type { Recipe } from '../contract/recipe'
import { Random } from '../formats/random'
import { RowProblem } from '../formats/row-problem'
import { type DataSource, nameOf } from './cells'
import { type ReadRow, readRows } from './rows'

const LARGE_BYTES = 100e6
const MIN_ROWS = 10_000

/** A shuffled run with a step limit meets only a random part of the rows. It gets twice those, as some may not fit. */
export function rowLimit(
  recipe: Pick<Recipe, 'max_rows' | 'max_steps' | 'batch_size' | 'shuffle' | 'eval_fraction'>,
  bytes: number,
): number | undefined {
  const { max_rows, max_steps, batch_size, shuffle, eval_fraction } = recipe
  if (max_rows !== undefined || max_steps === undefined || shuffle === 'none' || bytes < LARGE_BYTES) return max_rows
  return Math.max(MIN_ROWS, Math.ceil((2 * max_steps * batch_size) / (1 - eval_fraction)))
}

/** Yields `wanted` of the usable rows, each as likely as any other, and every row that is not usable. It reads twice. */
export async function* sampleRows(source: DataSource, wanted: number, seed: number): AsyncGenerator<ReadRow> {
  const pass = (before: number): DataSource => ({
    ...source,
    onBytes: (done, total) => source.onBytes?.(Math.floor((before * total + done) / 2), total),
  })
  let left = 0
  for await (const { value } of readRows(pass(0))) if (!(value instanceof RowProblem)) left++
  if (left > wanted) {
    const [some, all] = [wanted.toLocaleString('en'), left.toLocaleString('en')]
    source.onNote?.(`Took a random ${some} of the ${all} rows of ${nameOf(source)}. \`max_rows\` sets how many.`)
  }

  const random = new Random(seed, 'sample')
  let room = wanted
  for await (const row of readRows(pass(1))) {
    if (row.value instanceof RowProblem) yield row
    else if (random.next() * left-- < room) {
      room--
      yield row
    }
  }
}
