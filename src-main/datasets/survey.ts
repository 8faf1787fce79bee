/** Settles from the first rows of a file what no single row can show, such as how its options are counted. */
import { AnswerIndex, type Question, type Reading } from '../contract/dataset'
import { attempt, quoted, RowProblem } from '../formats/row-problem'
import { suggestedBy } from './accounting/names'
import type { DataSource } from './cells'
import { textIn } from './columns'
import type { Cells } from './files/format'
import { isBlank } from './shapes/cell'
import { ignoredBy, meaningOf, plainName } from './shapes/columns'
import { rowReader, type RowSettings, type ShapedRow } from './shapes/row-reader'
import { plainVerdict } from './shapes/verdicts'

/** A data source, and what the method that it is read for says about its rows. */
export interface RowSource extends DataSource, Pick<RowSettings, 'environment'> {
  /** Reads a row with a `text` as a document, whatever stands beside it. */
  asText?: boolean
}

/** The options that a file implies, and the note or the question that goes with them. */
export interface Survey {
  implied?: Reading
  note?: string
  question?: Question
}

/** The most rows, and the most characters, that are held in memory to survey a file. */
export const SURVEYED = { rows: 1000, characters: 4_000_000 }
/** Texts that are longer than this on average are taken as documents, and a category beside them as metadata. */
export const MAX_LABELLED_CHARACTERS = 2000
/** Beside texts that are no longer than this on average, a lone category is taken as their answer without asking. */
const MAX_SENTENCE_CHARACTERS = 300
/** How many rows are read to learn the shape of a file. */
const TRIAL_ROWS = 20
/** The share of the rows that a reading must fit, to be chosen without asking. */
const MOST = 0.8

type Surveyor = (sample: Cells[], source: RowSource, name: string) => Survey | undefined

function tryReading(sample: Cells[], settings: RowSettings): ShapedRow[] {
  const read = rowReader(settings)
  return sample
    .map((cells) => attempt(() => read(cells)))
    .filter((row): row is ShapedRow => !(row instanceof RowProblem))
}

const valuesOf = (sample: Cells[], name: string) =>
  sample.flatMap((cells) =>
    cells.filter(({ column, value }) => column === name && !isBlank(value)).map(({ value }) => textIn(value).trim()),
  )

/** The names of the first row's columns that are not ignored. */
const columnsOf = ([first]: Cells[], { ignore }: RowSource) =>
  first!.map(({ column }) => column).filter((column) => !ignoredBy(ignore)(column))

export function isHeaderless(first: Cells | undefined, { map = {} }: RowSource): boolean {
  return (
    first?.map(({ column }) => column).join() === '1,2' &&
    Object.keys(map).length === 0 &&
    /\p{L}/u.test(JSON.stringify(first[0]!.value))
  )
}

const headerless: Surveyor = ([first], source, name) =>
  isHeaderless(first, source)
    ? {
        implied: { map: { prompt: '1', answer: '2' } },
        note: `${name} has no header, so its first column is taken as the prompt and its second as the answer.`,
      }
    : undefined

/** A sheet of texts that have each been given a class. */
const labelledTexts: Surveyor = (sample, source, name) => {
  if (source.asText || source.asTasks || Object.keys(source.map ?? {}).length > 0) return undefined
  const [trial] = tryReading(sample.slice(0, TRIAL_ROWS), source)
  if (!trial || !('text' in trial.row)) return undefined
  const prompt = trial.replyColumn!
  const isShort = valuesOf(sample, prompt).join('').length <= MAX_SENTENCE_CHARACTERS * sample.length
  const beside = columnsOf(sample, source).filter(
    (column) => column !== prompt && !suggestedBy(column)('metadata') && valuesOf(sample, column).length > 0,
  )
  // The rows may be sorted by their class, so a full sample with one class proves nothing.
  const varies = (column: string) => new Set(valuesOf(sample, column)).size > 1 || sample.length === SURVEYED.rows
  const [answer, ...others] = beside.filter(
    (column) =>
      suggestedBy(column)('class') ||
      (plainName(column) === 'category' && beside.length === 1 && isShort && varies(column)),
  )
  if (answer === undefined || others.length > 0) return undefined
  return {
    implied: { map: { prompt, answer } },
    note: `In ${name}, ${quoted(prompt)} is taken as the prompt and ${quoted(answer)} as its answer. To train on the texts alone, map ${quoted(prompt)} as the \`text\`.`,
  }
}

/** A sheet in which someone has written a better answer beside each answer. */
const improvedAnswers: Surveyor = (sample, source, name) => {
  const { prompt: _prompt, system: _system, ...others } = source.map ?? {}
  if (source.asTasks || Object.keys(others).length > 0) return undefined
  const columns = columnsOf(sample, source)
  const named = (pattern: RegExp) =>
    columns.find((column) => pattern.test(plainName(column)) && valuesOf(sample, column).length >= MOST * sample.length)
  const chosen = named(/^(better|improved)(answer|response|reply|output|completion)$/)
  const rejected =
    named(/^worse(answer|response|reply|output|completion)?$/) ??
    columns.find((column) => meaningOf(column) === 'answer')
  if (
    chosen === undefined ||
    rejected === undefined ||
    columns.some((column) => /^(chosen|rejected)$/.test(meaningOf(column) ?? ''))
  )
    return undefined
  return {
    implied: { map: { ...source.map, chosen, rejected } },
    note: `In ${name}, each row is taken as a pair, in which ${quoted(chosen)} is preferred to ${quoted(rejected)}.`,
  }
}

/** In a `label` that runs from 1 to 5, a 1 does not mean good. It is left unused, which leads to a question. */
const gradedLabels: Surveyor = (sample, source) => {
  const label = columnsOf(sample, source).find((column) => meaningOf(column) === 'label')
  if (label === undefined || source.asTasks || source.good_labels || source.map?.label !== undefined) return undefined
  // With no reply beside it, the label is an answer, such as the number of an option.
  if (!columnsOf(sample, source).some((column) => /^(answer|messages|conversations)$/.test(meaningOf(column) ?? '')))
    return undefined
  const values = valuesOf(sample, label)
  const isGraded =
    values.every((value) => Number.isFinite(Number(value))) && values.some((value) => plainVerdict(value) === undefined)
  return isGraded ? { implied: { ignore: [...(source.ignore ?? []), label] } } : undefined
}

const countingLabels: Record<AnswerIndex, string> = {
  from_0: 'counts the options from 0',
  from_1: 'counts the options from 1',
  none: 'is the answer itself, and not the place of an option',
}

/** Finds the one way of counting options that fits most of the answers, or asks if several fit as well. */
const numberedAnswers: Surveyor = (sample, source, name) => {
  const withOptions = (rows: Cells[]) =>
    tryReading(rows, { ...source, answer_index: 'none' }).filter(({ numbering }) => numbering)
  if (source.answer_index || withOptions(sample.slice(0, TRIAL_ROWS)).length === 0) return undefined
  const rows = withOptions(sample).filter(({ numbering }) => numbering!.fitting)
  if (rows.length === 0) return undefined
  const { columns, named } = rows[0]!.numbering!
  const fits = (counting: AnswerIndex) => rows.filter(({ numbering }) => numbering!.fitting!.includes(counting)).length
  const most = Math.max(...AnswerIndex.options.map(fits))
  // Numbers that pick no option show that columns such as `a` and `b` are something else. They are left unused.
  if (most < rows.length / 2 && source.map?.options === undefined)
    return { implied: { ignore: [...(source.ignore ?? []), ...columns] } }
  const tied = AnswerIndex.options.filter((counting) => fits(counting) === most)
  const best = named && tied.includes(named) ? [named] : tied
  const [column, implied] = [rows[0]!.replyColumn ?? 'answer', { answer_index: best[0]! }]
  if (best.length === 1)
    return { implied, note: `In ${name}, the number in ${quoted(column)} ${countingLabels[best[0]!]}.` }
  const answers = best.map((answer_index) => ({
    label: `It ${countingLabels[answer_index]}`,
    reading: { answer_index },
  }))
  return {
    implied,
    question: {
      column,
      may_be: 'options',
      text: `How does the number in ${quoted(column)} pick one of the options?`,
      answers,
    },
  }
}

/** The first of these that finds anything decides. */
const surveyors = [headerless, labelledTexts, improvedAnswers, numberedAnswers, gradedLabels]

/** Surveys the first rows of the file `name`. */
export function survey(sample: Cells[], source: RowSource, name: string): Survey {
  for (const surveyor of sample.length > 0 ? surveyors : []) {
    const found = surveyor(sample, source, name)
    if (found) return found
  }
  return {}
}
