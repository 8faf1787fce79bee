import { isDeepStrictEqual } from 'node:util'
import { WhetstoneError } from '../../contract/errors'
import type { ExportCheck } from '../../contract/export'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { ExportJob, Trained } from '../../contract/workers/trainer'
import { writeAtomically } from '../../formats/atomic'
import { readAdapter, writeAdapter } from '../../models/adapters/adapter-file'
import { writeMerged } from '../../models/adapters/merge'
import { readPeft, writePeft } from '../../models/adapters/peft'
import { LanguageModel } from '../../models/language-model'
import { openExamples } from '../../tokenization/teacher-file'
import { objectiveFor } from '../objectives/registry'
import { openModel } from '../open-model'
import type { Policy } from '../policy'
import { type Rows, rowsOf } from '../rows'
import { score } from '../scoring'
import { hasPicture, withPicturesEncoded } from './export-pictures'
import { openPolicy, openReference } from './setup'

/**
 * An export is checked on the first rows, up to about this many tokens, with the initial, trained and exported weights.
 */
const CHECKED_TOKENS = 8192

/** Encoding is slow, so no more than this many of those rows have pictures. */
const CHECKED_PICTURE_ROWS = 16

/** Rows with pictures are taken first, so that the check has some however rare they are. */
function rowsToCheck(rows: Rows, hasPictures: boolean): Rows {
  const chosen: number[] = []
  let left = CHECKED_TOKENS
  function take(isWanted: (index: number) => boolean, most = Infinity) {
    for (let index = 0; index < rows.count && left > 0 && chosen.length < most; index++) {
      if (!isWanted(index)) continue
      chosen.push(index)
      left -= rows.length(index)
    }
  }
  if (hasPictures) take((index) => hasPicture(rows, index), CHECKED_PICTURE_ROWS)
  take((index) => !hasPictures || !hasPicture(rows, index))
  return {
    count: chosen.length,
    read: (index) => ({ ...rows.read(chosen[index]!), index }),
    length: (index) => rows.length(chosen[index]!),
  }
}

type Writer = (job: ExportJob, model: LanguageModel, call: CallContext<Progress>) => Promise<Trained | undefined>

/**
 * Each writer writes one format, and returns weights that stand for the export when it is scored. It returns undefined
 * if reading the export back does not give every trained tensor.
 */
const writers: Record<ExportJob['format'], Writer> = {
  async 'gguf-lora'({ trained, out }, model) {
    const adapter = await readAdapter(trained.path, model)
    await writeAdapter(out, model, adapter)
    return isDeepStrictEqual(await readAdapter(out, model), adapter) ? { tuning: 'lora', path: out } : undefined
  },
  async peft({ trained, out, base, text_module }, model) {
    const adapter = await readAdapter(trained.path, model)
    const wrapper = text_module && { hasVision: true, textModule: model.spec.textModule ?? text_module }
    await writePeft(out, { ...model.spec, ...wrapper }, adapter, base)
    const [readBack, path] = [await readPeft(out, model.spec), `${out}.gguf`]
    await writeAdapter(path, model, readBack)
    return isDeepStrictEqual(readBack, adapter) ? { tuning: 'lora', path } : undefined
  },
  async merged({ engine, trained, out, template, ending }, model, { signal, report }) {
    function onTensor(done: number, total: number) {
      signal.throwIfAborted()
      report({ label: 'Merging', done, total, unit: 'tensors' })
    }
    using fullModel =
      trained.tuning === 'full' ? await LanguageModel.load(trained.path, { ...engine, device: 'cpu' }) : undefined
    const adapter = fullModel ? { alpha: 1, layers: new Map() } : await readAdapter(trained.path, model)
    await writeMerged(out, fullModel ?? model, adapter, { template, ending, onTensor })
    return { tuning: 'full', path: out }
  },
}

/** Writes the export atomically, and returns the losses that show whether it behaves like the trained model. */
export async function exportTrained(
  job: ExportJob,
  { signal, report }: CallContext<Progress>,
): Promise<Omit<ExportCheck, 'held_out'> & { read_back: Trained }> {
  const { recipe, trained } = job
  using data = openExamples(job.tokens)
  using model = await openModel(job.engine)
  using reference = await openReference(model, job)
  const chosen = rowsToCheck(rowsOf(data, recipe.method), job.mmproj !== undefined)
  const { rows, exportedRows, pictures } = await withPicturesEncoded(job, chosen, model.device, { signal, report })
  const objective = objectiveFor(recipe, reference, rows)

  let passes = 0
  async function lossOf(policy: Policy, scored = rows): Promise<number> {
    const before = rows.count * passes++
    const onRows = (done: number) =>
      report({ label: 'Checking the export', done: before + done, total: 3 * rows.count, unit: 'rows' })
    return (await score(policy, objective, scored, { signal, onRows })).loss
  }

  async function lossWith(weights: Trained, scored = rows): Promise<number> {
    using policy = await openPolicy(model, job, weights)
    return await lossOf(policy, scored)
  }

  // The gain is measured from where this run began. Measured from the bare model, an earlier stage's gain would hide
  // the loss of this one's.
  const [base_loss, trained_loss] = [await lossOf(reference), await lossWith(trained)]
  return await writeAtomically(job.out, async (out) => {
    const written = await writers[job.format]({ ...job, out }, model, { signal, report })
    if (!written) {
      const hint = 'Check the disk, and export again. The run is unharmed.'
      throw new WhetstoneError('export_mismatch', 'The written file does not hold every trained tensor.', hint)
    }
    const exported_loss = await lossWith(written, exportedRows)
    const read_back = written.path === out ? { ...written, path: job.out } : written
    const losses = { base_loss, trained_loss, exported_loss }
    return { ...losses, rows: rows.count, pictures, continued: job.start !== null, read_back }
  })
}
