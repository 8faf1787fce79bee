/**
 * Reports on a dataset as it would be tokenized for one model: its lengths, its duplicates, its leaks from training to
 * held-out rows, and which tokens of a row are trained.
 */
import type { DataReport, ShownRow } from '../contract/data-report'
import { type DataRow, picturesOfRow, type Rejection } from '../contract/dataset'
import { attempt, RowProblem } from '../formats/row-problem'
import { type Encoder, samplePrompt } from '../tokenization/encoder'
import type { Example } from '../tokenization/token-file'
import { Ledger, withHeldOut } from './accounting/ledger'
import { type DataSource, type Place } from './cells'
import { SeenRows } from './duplicates'
import { fingerprint } from './held-out'
import { previewOf } from './inspect'
import { limits } from './limits'
import { rejectionOf } from './rejections'
import { readRows } from './rows'
import { promptKey } from './task/examples'
import { TaskTally } from './task/tally'

export interface ReportOptions {
  encoder: Encoder
  max_length: number
}

/** The histogram bin of a length in tokens. The scale is logarithmic, with eight bins for each doubling. */
const binOf = (tokens: number) => Math.floor(8 * Math.log2(Math.max(1, tokens)))

/** A fingerprint of a row's prompt, for finding leaks. It ignores case, spacing, the system prompt and the answer. */
function promptFingerprint(row: DataRow): number {
  if ('text' in row) return promptKey([{ role: 'user', content: row.text }])
  return promptKey(samplePrompt(row).filter(({ role }) => role !== 'system'))
}

/** Yields the usable rows, tokenized. `key` is the fingerprint that a run would use to split off held-out rows. */
async function* encodeRows(
  source: DataSource,
  { encoder, max_length }: ReportOptions,
  ledger: Ledger,
  reject?: (rejection: Rejection) => void,
) {
  for await (const read of readRows(source)) {
    const { value, place } = read
    const encoded = value instanceof RowProblem ? value : attempt(() => encoder.encode(value, max_length))
    ledger.add(read, encoded instanceof RowProblem ? undefined : (value as DataRow))
    if (encoded instanceof RowProblem) reject?.(rejectionOf(read, encoded))
    else yield { row: value as DataRow, read, place, encoded, key: fingerprint(encoded.examples) }
  }
}

export async function report(
  source: DataSource,
  heldOut: DataSource | { fraction: number; seed: number },
  job: ReportOptions,
): Promise<DataReport> {
  const list = <Item>() => ({ count: 0, first: [] as Item[] })
  const note = <Item>(into: { count: number; first: Item[] }, item: Item) =>
    ++into.count <= limits.rejections && into.first.push(item)
  const [rejected, duplicates, leaks] = [
    list<Rejection>(),
    list<DataReport['leaks']['first'][number]>(),
    list<DataReport['leaks']['first'][number]>(),
  ]
  const [bins, repeats, tokens] = [new Map<number, number>(), new SeenRows(), { total: 0, trained: 0 }]
  const rows = {
    keys: [] as number[],
    prompts: [] as number[],
    places: [] as Place[],
  }
  const [ledger, tally] = [new Ledger(source), new TaskTally(source.system)]
  const pictures = new Set<string>()
  let [truncated, isText] = [0, false]

  for await (const { row, read, place, encoded, key } of encodeRows(source, job, ledger, (rejection) =>
    note(rejected, rejection),
  )) {
    isText = 'text' in row
    const whole = encoded.truncated ? attempt(() => job.encoder.encode(row)) : encoded
    const lengths = (whole instanceof RowProblem ? encoded : whole).examples.map((example) => example.tokens.length)
    const bin = binOf(lengths.reduce((all, length) => (isText ? all + length : Math.max(all, length))))
    bins.set(bin, (bins.get(bin) ?? 0) + 1)
    if (encoded.truncated) truncated++
    for (const { trained } of encoded.examples) {
      tokens.total += trained.length
      for (const flag of trained) tokens.trained += flag
    }
    const of = repeats.add(key, place)
    if (of) note(duplicates, { ...place, of })
    tally.groups.add(row)
    for (const { sha256 } of picturesOfRow(row)) pictures.add(sha256)
    if ('messages' in row) tally.add(row, read)
    rows.keys.push(key)
    rows.prompts.push(promptFingerprint(row))
    rows.places.push(place)
  }

  // A run splits plain text by window and not by row, so a held-out fraction of text has no rows to check for leaks.
  const chosen =
    'path' in heldOut || isText ? new Set<number>() : tally.chooseRows(rows.keys, heldOut.fraction, heldOut.seed)
  const trained = new SeenRows()
  rows.keys.forEach((key, index) => chosen.has(key) || trained.add(rows.prompts[index]!, rows.places[index]!))
  let held = 0
  const check = (prompt: number, place: Place) => {
    const of = trained.get(prompt)
    held++
    if (of) note(leaks, { ...place, of })
  }
  rows.keys.forEach((key, index) => chosen.has(key) && check(rows.prompts[index]!, rows.places[index]!))
  let { accounting } = ledger
  if ('path' in heldOut) {
    const own = new Ledger(heldOut)
    for await (const { row, place } of encodeRows({ ...heldOut, trainedColumns: tally.columns }, job, own))
      check(promptFingerprint(row), place)
    accounting = withHeldOut(accounting, own.accounting)
  }

  const lengths = [...bins]
    .sort(([one], [other]) => one - other)
    .map(([bin, count]) => ({ from: 2 ** (bin / 8), to: 2 ** ((bin + 1) / 8), count }))
  const limit = Math.min(job.max_length, job.encoder.contextLength)
  return {
    usable: rows.keys.length,
    held_out: held,
    truncated,
    ...(pictures.size > 0 && { pictures: pictures.size }),
    tokens,
    limit,
    lengths,
    rejected,
    duplicates,
    leaks,
    ...accounting,
    notes: isText ? [] : job.encoder.notes,
  }
}

const SHOWN = { examples: 4, tokens: 4096 }

/** Splits an example into spans of text that are either all trained or all untrained. */
function spansOf({ tokens, trained, unwanted = false }: Example, encoder: Encoder): ShownRow['examples'][number] {
  const length = Math.min(tokens.length, SHOWN.tokens)
  const starts = [...trained.subarray(0, length).keys()].filter((at) => trained[at] !== trained[at - 1])
  const spans = starts.map((start, index) => ({
    text: encoder.textOf(tokens, start, starts[index + 1] ?? length),
    trained: trained[start] === 1,
  }))
  return { tokens: tokens.length, unwanted, spans }
}

/** Returns `count` usable rows, after skipping `skip` of them. They are tokenized only if `job` gives a model. */
export async function showRows(
  source: DataSource,
  skip: number,
  count: number,
  job: ReportOptions | undefined,
): Promise<ShownRow[]> {
  const shown: ShownRow[] = []
  let seen = 0
  for await (const { value, place } of readRows({ ...source, onAddresses: () => undefined })) {
    if (value instanceof RowProblem || seen++ < skip) continue
    const encoded = job && attempt(() => job.encoder.encode(value, job.max_length))
    const usable = encoded instanceof RowProblem ? undefined : encoded
    shown.push({
      ...place,
      content: previewOf(value),
      examples: usable?.examples.slice(0, SHOWN.examples).map((example) => spansOf(example, job!.encoder)) ?? [],
      truncated: usable?.truncated ?? false,
      problem: encoded instanceof RowProblem ? encoded.message : null,
    })
    if (shown.length === count) break
  }
  return shown
}
