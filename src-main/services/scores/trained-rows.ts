/** Finds the scored rows that a run, or an earlier stage of it, was trained on. */
import { existsSync } from 'node:fs'
import { setImmediate } from 'node:timers/promises'
import { parseRunName, type Run } from '../../contract/run'
import { grouped } from '../../contract/score-text'
import { fingerprint } from '../../datasets/held-out'
import type { Context } from '../../runtime/context'
import { runFiles } from '../../runtime/run-files'
import { findRun } from '../../store/runs'
import { TokenFile } from '../../tokenization/token-file'

/** After this many rows, the host gets a turn to answer other calls. */
const ROWS_AT_ONCE = 2000

async function* fingerprintsIn(path: string, signal: AbortSignal): AsyncGenerator<number> {
  using file = TokenFile.open(path)
  for (let index = 0; index < file.count; index++) {
    if (index % ROWS_AT_ONCE === 0) await setImmediate(undefined, { signal })
    yield fingerprint([file.read(index)])
  }
}

export const parentOf = ({ db }: Context, { recipe }: Run) =>
  recipe.from === undefined ? undefined : findRun(db, parseRunName(recipe.from).id)

/**
 * Warns if `run` or its earlier stages trained on rows of the token file `path`. Rows are compared token for token, and
 * a run whose training file has been pruned is passed over.
 */
export async function trainedRowNotes(context: Context, run: Run | undefined, path: string, signal: AbortSignal) {
  if (!run) return []
  const rows: number[] = []
  for await (const key of fingerprintsIn(path, signal)) rows.push(key)
  const unseen = new Set(rows)
  for (let stage: Run | undefined = run; stage; stage = parentOf(context, stage)) {
    const { train } = runFiles(context.home, stage.run)
    if (existsSync(train)) for await (const key of fingerprintsIn(train, signal)) unseen.delete(key)
  }
  const seen = rows.filter((key) => !unseen.has(key)).length
  if (seen === 0) return []
  return [
    `The run ${run.run} was trained on ${grouped(seen)} of the ${grouped(rows.length)} rows, which flatters the scores.`,
  ]
}
