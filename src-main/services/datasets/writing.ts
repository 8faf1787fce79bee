import { createWriteStream } from 'node:fs'
import { join, resolve } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { WhetstoneError } from '../../contract/errors'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { Context } from '../../runtime/context'
import { scratchFolder } from '../../runtime/scratch'
import { writeOutput } from '../output/write'
import { datasetHandlers } from './handlers'

/**
 * Writes the distinct rows as JSONL to `out`, or else adds them as a dataset called `name`. `ifNone` is the error's
 * message and hint for when there are no rows.
 */
export async function writeRows(
  context: Context,
  rows: Iterable<object>,
  { name, out, ifNone }: { name: string; out: string | undefined; ifNone: [string, string] },
  call: CallContext<Progress>,
) {
  const lines = new Set<string>()
  for (const row of rows) lines.add(`${JSON.stringify(row)}\n`)
  if (lines.size === 0) throw new WhetstoneError('no_usable_rows', ...ifNone)
  await using scratch = await scratchFolder(context.home)
  const path = resolve(out ?? join(scratch.path, `${name.replace(/[^\p{L}\p{N}]+/gu, '-').slice(0, 80)}.jsonl`))
  await writeOutput(context, path, {}, (temporary) => pipeline(lines, createWriteStream(temporary)))
  if (out !== undefined) return { path, rows: lines.size, dataset: null }
  const { dataset } = await datasetHandlers(context)['datasets.add']({ path, name }, call)
  return { path: dataset.path, rows: lines.size, dataset }
}
