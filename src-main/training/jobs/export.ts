import { copyFile } from 'node:fs/promises'
import { isDeepStrictEqual } from 'node:util'
import { WhetstoneError } from '../../contract/errors'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { ExportCheck } from '../../contract/run'
import type { ExportJob, Trained } from '../../contract/workers/trainer'
import { TokenFile } from '../../datasets/token-file'
import { writeAtomically } from '../../formats/atomic'
import { sha256OfFile } from '../../formats/sha256'
import { readAdapter, writeAdapter } from '../../models/adapter-file'
import type { LanguageModel } from '../../models/language-model'
import { objectiveFor } from '../objectives/objectives'
import { openModel } from '../open-model'
import { type Rows, rowsOf } from '../rows'
import { score } from '../scoring'
import { openPolicy, openStart } from './setup'

/** The check scores the first rows, up to about this many tokens, three times over. */
const CHECKED_TOKENS = 8192

function firstRows(rows: Rows, tokens: number): Rows {
  let count = 0
  for (let left = tokens; count < rows.count && left > 0; count++) left -= rows.length(count)
  return { ...rows, count }
}

/** Each writes the export, and says whether what it reads back is all that was trained. */
const writers: Record<Trained['tuning'], (from: string, to: string, model: LanguageModel) => Promise<boolean>> = {
  async lora(from, to, model) {
    const adapter = await readAdapter(from, model)
    await writeAdapter(to, model, adapter)
    return isDeepStrictEqual(await readAdapter(to, model), adapter)
  },
  async full(from, to) {
    await copyFile(from, to)
    return (await sha256OfFile(to)) === (await sha256OfFile(from))
  },
}

export async function exportTrained(
  job: ExportJob,
  { signal, report }: CallContext<Progress>,
): Promise<Omit<ExportCheck, 'held_out'>> {
  const { recipe, trained } = job
  using data = TokenFile.open(job.tokens)
  using model = await openModel(job.engine)
  using start = await openStart(model, job)
  const rows = firstRows(rowsOf(data, recipe.method), CHECKED_TOKENS)
  const objective = objectiveFor(recipe, start, rows)

  let passes = 0
  async function lossWith(scored: Trained | null): Promise<number> {
    using policy = await openPolicy(model, job, scored)
    const before = rows.count * passes++
    const onRows = (done: number) =>
      report({ label: 'Checking the export', done: before + done, total: 3 * rows.count, unit: 'rows' })
    return (await score(policy, objective, rows, { signal, onRows })).loss
  }

  const [base_loss, trained_loss] = [await lossWith(null), await lossWith(trained)]
  return await writeAtomically(job.out, async (path) => {
    if (!(await writers[trained.tuning](trained.path, path, model))) {
      const hint = 'Check the disk, and export again. The run is unharmed.'
      throw new WhetstoneError('export_mismatch', 'The written file does not hold every trained tensor.', hint)
    }
    return { base_loss, trained_loss, exported_loss: await lossWith({ ...trained, path }), rows: rows.count }
  })
}
