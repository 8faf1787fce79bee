/** The second reading of a file to predict, which copies each row with its prediction. */
import { stat } from 'node:fs/promises'
import { basename } from 'node:path'
import type { PredictedRow } from '../../contract/calls/predictions'
import type { Rejection } from '../../contract/dataset'
import { picturesIn, withoutPictureMarks } from '../../contract/picture'
import type { Prompt } from '../../contract/task'
import type { PromptLine, PromptSource, ReplyLine, TableOutline } from '../../contract/workers/predicting'
import { readRecords } from '../../formats/record-file'
import { quoted } from '../../formats/row-problem'
import type { Place } from '../cells'
import type { ReadOptions } from '../files/format'
import { describeFile } from '../files/read-file'
import { limits } from '../limits'
import { excerptOf } from '../rejections'
import { plainName } from '../shapes/columns'
import { formatOf, writeTable } from '../writers/formats'
import { type TableColumn, type TableRow, textOfValue } from '../writers/table'
import { changedFile } from './changed-file'
import { openTable } from './list-prompts'

interface Request extends PromptSource {
  table: TableOutline
  prompts: string
  replies: string
  out: string
}

const PREVIEW = { rows: 20, characters: 500 }
const DIGITS = 6
const PREDICTED: TableColumn[] = [{ name: 'prediction' }, { name: 'confidence', type: 'number' }]
const SCORED: TableColumn[] = [{ name: 'score', type: 'number' }]

/** The file's own columns keep their names, so the new ones take the first suffix that is free for all. */
function renamed(added: TableColumn[], columns: TableColumn[]): TableColumn[] {
  const taken = new Set(columns.map(({ name }) => plainName(name)))
  for (let copy = 1; ; copy++) {
    const suffix = copy === 1 ? '' : `_${copy}`
    const named = added.map((column) => ({ ...column, name: column.name + suffix }))
    if (named.every(({ name }) => !taken.has(plainName(name)))) return named
  }
}

/** What is reported of the rows as they pass. */
class Tally {
  skipped = 0
  readonly rejected: Rejection[] = []
  readonly preview: PredictedRow[] = []
  readonly cutOff = { rows: 0, first: 0 }

  constructor(private readonly scores: boolean) {}

  /** Returns the row's new values: its prediction and confidence, or its score. */
  add(place: Place, values: TableRow, prompt: PromptLine, reply: ReplyLine | { refused: string }): TableRow {
    const row = place.line ?? place.row
    const rounded = (value: number) => Number(value.toPrecision(DIGITS))
    const [prediction, confidence] = 'text' in reply ? [reply.text, rounded(reply.confidence)] : [null, null]
    const score = 'score' in reply ? rounded(reply.score) : null
    if ('refused' in reply && ++this.skipped <= limits.rejections) {
      const text = excerptOf(values.map(textOfValue).filter(Boolean).join(', '))
      this.rejected.push({ ...place, reason: reply.refused, ...(text !== '' && { text }) })
    }
    const isCutOff = ('ended' in reply && !reply.ended) || ('truncated' in reply && reply.truncated)
    if (isCutOff && this.cutOff.rows++ === 0) this.cutOff.first = row
    if (this.preview.length < PREVIEW.rows) {
      const asked = 'messages' in prompt ? prompt.messages.findLast(({ role }) => role === 'user')!.content : ''
      const pictures = 'messages' in prompt ? picturesIn(prompt.messages) : []
      const shown = {
        prompt: (pictures.length > 0 ? withoutPictureMarks(asked) : asked).slice(0, PREVIEW.characters),
        prediction: prediction?.slice(0, PREVIEW.characters),
      }
      this.preview.push({
        row,
        prompt: shown.prompt,
        prediction: shown.prediction ?? null,
        confidence,
        ...(score !== null && {
          reply: (prompt as Prompt).messages.at(-1)!.content.slice(0, PREVIEW.characters),
          score,
        }),
        ...(pictures.length > 0 && { pictures }),
      })
    }
    return this.scores ? [score] : [prediction, confidence]
  }
}

/** Yields the rows of the file, each with its new values. */
async function* predictedRows(request: Request, options: ReadOptions, tally: Tally) {
  const [prompts, replies] = [readRecords(request.prompts), readRecords(request.replies)]
  const table = openTable({ ...request, header_row: request.table.header_row }, options)
  try {
    for await (const { place, values } of table.rows()) {
      if (place.row > request.table.rows) break
      const prompt = (await prompts.next()).value as PromptLine
      const reply = 'skipped' in prompt ? { refused: prompt.skipped } : ((await replies.next()).value as ReplyLine)
      yield { values, added: tally.add(place, values, prompt, reply) }
    }
    if (table.size.rows !== request.table.rows) throw changedFile(request.data)
  } finally {
    await Promise.all([prompts.return(undefined), replies.return(undefined)])
  }
}

export async function addPredictions(request: Request, options: ReadOptions) {
  const { data, out, table, scores = false } = request
  const [usual, tally, warnings] = [scores ? SCORED : PREDICTED, new Tally(scores), [] as string[]]
  const added = renamed(usual, table.columns)
  async function* rowsUnder(own: TableColumn[]): AsyncGenerator<TableRow> {
    for await (const { values, added } of predictedRows(request, options, tally))
      yield [...own.map((_, at) => values[at]), ...added]
  }

  if (formatOf(out) === 'parquet' && (await stat(data)).isFile() && (await describeFile(data)).start.startsWith('PAR1'))
    await (await import('../writers/parquet')).addColumns(data, out, added, rowsUnder([]))
  else warnings.push(...(await writeTable(out, [...table.columns, ...added], rowsUnder(table.columns))))

  if (added[0]!.name !== usual[0]!.name) {
    const [own, given] = [
      usual.map(({ name }) => name).join(' or '),
      added.map(({ name }) => quoted(name)).join(' and '),
    ]
    warnings.push(`${basename(data)} keeps its own ${own}, so the new ones are in ${given}.`)
  }
  const { skipped, rejected, preview, cutOff } = tally
  if (cutOff.rows > 0) {
    const replies = cutOff.rows === 1 ? '1 reply was' : `${cutOff.rows.toLocaleString('en')} replies were`
    const advice = scores
      ? "Only what fits in the run's `max_length` was scored."
      : 'Allow longer ones with `--max-tokens`.'
    warnings.push(`${replies} cut off at the token limit, first in row ${cutOff.first}. ${advice}`)
  }
  const names = Object.fromEntries(usual.map(({ name }, at) => [name, added[at]!.name]))
  const columns = { prediction: '', confidence: '', ...names }
  return { columns, skipped, rejected, preview, warnings }
}
