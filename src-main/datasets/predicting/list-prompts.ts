/** The first reading of a file to predict, which writes the prompt of each row and outlines the table. */
import { stat } from 'node:fs/promises'
import { basename } from 'node:path'
import { describeRow, type Rejection } from '../../contract/dataset'
import { WhetstoneError } from '../../contract/errors'
import type { PromptLine, PromptSource } from '../../contract/workers/predicting'
import { RecordWriter } from '../../formats/record-file'
import { attempt, RowProblem } from '../../formats/row-problem'
import type { Cells, ReadOptions } from '../files/format'
import { PictureFinder } from '../pictures/finder'
import { PictureLoader } from '../pictures/loader'
import { rowText } from '../rejections'
import { headerHints } from '../shapes/shapes'
import { SURVEYED } from '../survey'
import { WholeTable } from '../whole-table'
import { writerFor } from '../writers/formats'
import { chooseColumns, isProse, type Sample } from './choose-columns'
import { promptIn } from './prompt'

export function openTable({ data, map, trained, sheet, header_row }: PromptSource, options: ReadOptions): WholeTable {
  const [given, known] = [headerHints(map ?? {}), headerHints({ ...trained, ...map })]
  // Training's names help to find the header. Only the user's own choice of columns makes a text file a table.
  const hints = { ...known, mapped: given.mapped, headerRow: header_row }
  return new WholeTable(data, hints, { ...options, sheet })
}

async function sampleOf(source: PromptSource, { signal }: ReadOptions): Promise<Sample> {
  const table = openTable(source, { signal })
  const rows: Cells[] = []
  let characters = 0
  for await (const { cells } of table.rows()) {
    if (cells instanceof RowProblem) continue
    if (rows.push(cells) === SURVEYED.rows || (characters += rowText({ cells }).length) > SURVEYED.characters) break
  }
  const finder = new PictureFinder({ path: source.data, isFolder: (await stat(source.data)).isDirectory() })
  return { name: basename(source.data), rows, isHeaderless: table.headerLine === 0, finder }
}

/** A header of three words, such as "Customer message text". */
const NAMES_TEXT = /^\S+ \S+ (text|message|body|content|description|comment|review|question)s?$/i

/**
 * A lone column of short texts gives no sign of whether its first cell is a header. If that cell is a sentence, and not
 * a name that is expected, it is a row and must not be lost.
 */
function startsWithRow({ rows: [first], isHeaderless }: Sample, { header_row, map, trained }: PromptSource): boolean {
  const name = header_row === undefined && !isHeaderless && first?.length === 1 ? first[0]!.column : ''
  return isProse(name) && !NAMES_TEXT.test(name) && !headerHints({ ...trained, ...map }).isExpected(name)
}

function noPrompts(name: string, rows: number, first: Rejection | undefined, scores = false): WhetstoneError {
  if (!first) return new WhetstoneError('empty_file', `${name} has no rows.`, 'Add rows, or choose another file.')
  const [wanted, remedy] = scores
    ? ['prompt with a reply', 'the replies, with `--map answer=COLUMN`']
    : ['prompt', 'the text, with `--map prompt=COLUMN`']
  return new WhetstoneError(
    'no_usable_rows',
    `${rows === 1 ? `The only row of ${name} has no` : `No row of ${name} has a`} ${wanted}. ${describeRow(first)}: ${first.reason}`,
    `Mend the rows, or choose the column that holds ${remedy}.`,
  )
}

export async function listPrompts(given: PromptSource & { prompts: string; out: string }, options: ReadOptions) {
  let [source, sample] = [given, await sampleOf(given, options)]
  if (startsWithRow(sample, given)) sample = await sampleOf((source = { ...given, header_row: 0 }), options)
  const chosen = sample.rows.length > 0 ? chooseColumns(sample, source) : undefined

  const warnings = new Set<string>()
  const table = openTable(source, { ...options, onNote: (note) => warnings.add(note) })
  const pictures = new PictureLoader({ signal: options.signal })
  const writer = await writerFor(source.out)
  using prompts = new RecordWriter<PromptLine>(source.prompts)
  let [usable, firstSkipped] = [0, undefined as Rejection | undefined]
  for await (const { place, cells } of table.rows()) {
    const asked = cells instanceof RowProblem ? cells : attempt(() => promptIn(cells, chosen!.columns, source))
    const prompt = asked instanceof RowProblem ? asked : await pictures.load(asked, sample.finder)
    if (prompt instanceof RowProblem) firstSkipped ??= { ...place, reason: prompt.message }
    else usable++
    prompts.write(prompt instanceof RowProblem ? { skipped: prompt.message } : prompt)
    writer.checkSize?.(table.size)
  }
  prompts.flush()
  await pictures.finish([])
  if (!chosen || usable === 0) throw noPrompts(sample.name, table.size.rows, firstSkipped, source.scores)

  if (sample.isHeaderless)
    warnings.add(`${sample.name} seems to have no header, so its columns are named by their numbers.`)
  if (given.header_row !== undefined && table.headerLine === undefined)
    warnings.add(`${sample.name} is not a CSV file or a workbook, so the choice of a header row does not apply to it.`)
  const { reply, ...asked } = chosen.columns
  return {
    table: { columns: table.columns, rows: table.size.rows, header_row: source.header_row },
    usable,
    prompt_columns: Object.values(asked).flatMap((keys = []) => keys.map(({ name }) => name)),
    reply_column: reply?.[0]!.name,
    warnings: [...warnings, ...chosen.notes],
  }
}
