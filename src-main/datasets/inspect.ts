/** Reads a dataset without training on it: to count its usable rows, or to convert them. */
import { createWriteStream } from 'node:fs'
import { pipeline } from 'node:stream/promises'
import { stringify } from 'csv-stringify/sync'
import {
  type Accounting,
  type DataRow,
  type Inspection,
  picturesOfRow,
  type Question,
  type Rejection,
} from '../contract/dataset'
import { defaultMethodFor } from '../contract/methods'
import { withContentParts } from '../contract/picture'
import type { PictureFile } from '../contract/workers/reader'
import { writeAtomically } from '../formats/atomic'
import { attempt, RowProblem } from '../formats/row-problem'
import type { Encoder } from '../tokenization/encoder'
import { Ledger } from './accounting/ledger'
import { asFlags, checkSettled } from './accounting/wording'
import { nameOf } from './cells'
import { mapMessages } from './cleaning'
import { rowFingerprint, SeenRows } from './duplicates'
import { noUsableRows, rejectionOf, rowText } from './rejections'
import { checkKind, kindFor, readHeldOut, readRows } from './rows'
import type { RowSource } from './survey'
import { exampleOf } from './task/examples'
import { HeldOutCheck } from './task/held-out-check'
import { TaskTally } from './task/tally'

const previewRows = 5
const previewCharacters = 2000
/** The list of rejected rows is capped, as it is sent in one message. The full count is `rows - usable`. */
const MAX_LISTED_REJECTIONS = 100_000
/** A spreadsheet cell holds at most 32,767 characters. */
const MAX_SAVED_CHARACTERS = 32_000

export const previewOf = (row: DataRow): DataRow =>
  'text' in row ? { text: row.text.slice(0, previewCharacters) } : row

/** Warns of what would make the scores on a held-out file mislead. */
function checkHeldOut(training: TaskTally, given: RowSource): Promise<string[]> {
  return readHeldOut({ ...given, trainedColumns: training.columns }, async (source) => {
    const check = new HeldOutCheck(training)
    for await (const { value, place } of readRows(source)) {
      if (value instanceof RowProblem) continue
      if ('messages' in value) check.add(exampleOf(value, place))
      else checkKind(source, kindFor(value, source), defaultMethodFor('chat'))
    }
    return check.warnings(nameOf(source))
  })
}

/**
 * Counts a dataset's usable and rejected rows, and previews the first. With an `encoder`, a row is usable only if it
 * can also be tokenized for that model. Conversations are compared with those of `heldOut`.
 */
export async function inspect(source: RowSource, encoder?: Encoder, heldOut?: RowSource): Promise<Inspection> {
  const notes = new Set<string>()
  const cleaned: Inspection['cleaned'] = { rows: 0, changes: [] }
  const inspection = {
    kind: 'chat' as Inspection['kind'],
    rows: 0,
    usable: 0,
    json_bytes: 0,
    duplicates: 0,
    rejected: [] as Rejection[],
    preview: [] as DataRow[],
  }
  const [tokens, seen, ledger] = [{ total: 0, trained: 0, longest: 0 }, new SeenRows(), new Ledger(source)]
  const [tally, pictures, asked] = [new TaskTally(source.system), new Set<string>(), [] as Question[]]
  const onAddresses = (question: Question) => asked.push(question)

  for await (const read of readRows({ ...source, onNote: (note) => notes.add(note), onAddresses })) {
    const { place, value, changes } = read
    inspection.rows++
    if (!(value instanceof RowProblem)) inspection.kind = kindFor(value, source)
    const examples = value instanceof RowProblem ? value : attempt(() => encoder?.encode(value).examples ?? [])
    ledger.add(read, examples instanceof RowProblem ? undefined : (value as DataRow))
    if (examples instanceof RowProblem) {
      if (inspection.rejected.length < MAX_LISTED_REJECTIONS) inspection.rejected.push(rejectionOf(read, examples))
      continue
    }
    if (++inspection.usable <= previewRows) inspection.preview.push(previewOf(value as DataRow))
    if ('messages' in value) tally.add(value, read)
    for (const { sha256 } of picturesOfRow(value as DataRow)) pictures.add(sha256)
    inspection.json_bytes += Buffer.byteLength(JSON.stringify(value))
    if (seen.add(rowFingerprint(value as DataRow), place)) inspection.duplicates++
    if (changes[0] && ++cleaned.rows <= previewRows) {
      cleaned.changes.push({
        ...place,
        before: changes[0].before.slice(0, previewCharacters),
        after: changes[0].after.slice(0, previewCharacters),
      })
    }
    for (const { trained } of examples) {
      tokens.total += trained.length
      tokens.trained += trained.reduce((sum, flag) => sum + flag, 0)
      tokens.longest = Math.max(tokens.longest, trained.length)
    }
  }
  const task = tally.found
  if (heldOut && task) task.warnings.push(...(await checkHeldOut(tally, { ...heldOut, onAddresses })))
  else if (heldOut)
    notes.add('The held-out file is compared only with conversations, and these rows are of another kind.')
  return {
    ...inspection,
    ...ledger.accounting,
    questions: [...asked, ...ledger.questions],
    ...(pictures.size > 0 && { pictures: pictures.size }),
    cleaned,
    ...(task && { task }),
    notes: [...notes, ...ledger.notes, ...ledger.idleOptions, ...(encoder?.notes ?? [])],
    ...(encoder && { tokens }),
  }
}

/** Writes the usable rows as JSON Lines. It writes nothing while a question about the columns is open. */
export async function convert(
  source: RowSource,
  out: string,
): Promise<{ rows: number; usable: number; notes: string[] } & Accounting> {
  let [rows, usable] = [0, 0]
  const [notes, ledger] = [new Set<string>(), new Ledger(source)]
  async function* lines(): AsyncGenerator<string> {
    let first: Rejection | undefined
    const onAddresses = (question: Question) => checkSettled({ questions: [question] }, asFlags)
    for await (const read of readRows({ ...source, onNote: (note) => notes.add(note), onAddresses })) {
      const { value } = read
      rows++
      ledger.add(read, value instanceof RowProblem ? undefined : value)
      if (value instanceof RowProblem) first ??= rejectionOf(read, value)
      else {
        usable++
        const row = mapMessages(value, (messages) => messages.map(withContentParts))
        yield `${JSON.stringify('task' in row ? row.task : row)}\n`
      }
    }
    checkSettled(ledger, asFlags)
    if (usable === 0) throw noUsableRows(source, rows, [first!])
  }
  await writeAtomically(out, (temporary) => pipeline(lines, createWriteStream(temporary)))
  return { rows, usable, notes: [...notes, ...ledger.notes, ...ledger.idleOptions], ...ledger.accounting }
}

/**
 * Writes every rejected row as CSV, and returns the count. Cells are escaped so that a spreadsheet cannot run them as
 * formulas.
 */
export async function saveRejected(
  source: RowSource,
  out: string,
  encode?: (row: DataRow) => unknown,
): Promise<number> {
  let count = 0
  const record = (cells: (string | number)[]) =>
    stringify([cells], { escape_formulas: true, quoted_string: true, record_delimiter: 'windows' })
  async function* lines(): AsyncGenerator<string> {
    yield `\ufeff${record(['file', 'row', 'reason', 'content', 'line'])}`
    for await (const read of readRows({ ...source, onAddresses: () => undefined })) {
      const { value } = read
      const problem = value instanceof RowProblem ? value : attempt(() => encode?.(value))
      if (!(problem instanceof RowProblem)) continue
      count++
      const { file = nameOf(source), row, line = row } = read.place
      yield record([file, row, problem.message, rowText(read).slice(0, MAX_SAVED_CHARACTERS), line])
    }
  }
  await writeAtomically(out, (temporary) => pipeline(lines, createWriteStream(temporary)))
  return count
}

/** Lists the files that the sheets of a dataset name as their pictures, broken ones included. */
export async function listPictureFiles(source: RowSource): Promise<PictureFile[]> {
  const files = new Map<string, PictureFile>()
  const onPictureFile = (file: PictureFile) => files.set(JSON.stringify(file), file)
  const rows = readRows({ ...source, onPictureFile, onAddresses: () => undefined })
  while (!(await rows.next()).done);
  return [...files.values()]
}
