import { isDeepStrictEqual } from 'node:util'
import { WhetstoneError } from '../../contract/errors'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { ExportCheck } from '../../contract/run'
import type { Engine } from '../../contract/workers/trainer'
import { TokenFile } from '../../datasets/token-file'
import { writeAtomically } from '../../formats/atomic'
import type { Adapter } from '../../models/adapter'
import { readAdapter, writeAdapter } from '../../models/adapter-file'
import { Lora } from '../../models/lora'
import { openModel } from '../open-model'
import { score } from '../scoring'

/** The check scores the first rows, up to about this many tokens, three times over. */
const CHECKED_TOKENS = 8192

function rowsWithin(data: TokenFile, tokens: number): number {
  let rows = 0
  for (let left = tokens; rows < data.count && left > 0; rows++) left -= data.length(rows)
  return rows
}

export async function exportAdapter(
  { engine, adapter, tokens, out }: { engine: Engine; adapter: string; tokens: string; out: string },
  { signal, report }: CallContext<Progress>,
): Promise<Omit<ExportCheck, 'held_out'>> {
  using data = TokenFile.open(tokens)
  using model = await openModel(engine)
  const rows = rowsWithin(data, CHECKED_TOKENS)

  let passes = 0
  async function lossWith(scored: Adapter | undefined): Promise<number> {
    using lora = scored && new Lora(model.device, scored)
    const before = rows * passes++
    const onRows = (done: number) =>
      report({ label: 'Checking the export', done: before + done, total: 3 * rows, unit: 'rows' })
    return (await score(model, data, { lora, rows, signal, onRows })).loss
  }

  const trained = await readAdapter(adapter, model)
  const [base_loss, trained_loss] = [await lossWith(undefined), await lossWith(trained)]
  return await writeAtomically(out, async (temporary) => {
    await writeAdapter(temporary, model, trained)
    const exported = await readAdapter(temporary, model)
    if (!isDeepStrictEqual(exported, trained)) {
      const hint = 'Check the disk, and export again. The run is unharmed.'
      throw new WhetstoneError('export_mismatch', 'The written file does not hold every trained tensor.', hint)
    }
    return { base_loss, trained_loss, exported_loss: await lossWith(exported), rows }
  })
}
