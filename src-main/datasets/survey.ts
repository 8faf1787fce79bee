/** Settles from the first rows of a file what no single row can show, such as how its options are counted. */
import { AnswerIndex } from '../contract/dataset'
import { quoted } from '../formats/row-problem'
import { textIn } from './columns'
import type { Cells } from './files/format'
import { jsonSheet } from './labels/json-sheet'
import { answersAreLabels, labelledTexts, labelSheet, sameColumns } from './labels/surveyors'
import { answersToPictures, findPictureColumns } from './pictures/columns'
import type { PictureFinder } from './pictures/finder'
import { isBlank } from './shapes/cell'
import { meaningOf, plainName } from './shapes/columns'
import type { ShapedRow } from './shapes/row-reader'
import { plainVerdict } from './shapes/verdicts'
import { columnsOf, type RowSource, type Survey, type Surveyor, TRIAL_ROWS, tryReading } from './surveying'

export { MAX_LABELLED_CHARACTERS, type RowSource, type Survey, SURVEYED } from './surveying'

/** The share of the rows that a reading must fit, to be chosen without asking. */
const MOST = 0.8

const valuesOf = (sample: Cells[], name: string) =>
  sample.flatMap((cells) =>
    cells.filter(({ column, value }) => column === name && !isBlank(value)).map(({ value }) => textIn(value).trim()),
  )

export function isHeaderless(first: Cells | undefined, { map = {} }: RowSource): boolean {
  return (
    first?.map(({ column }) => column).join() === '1,2' &&
    Object.keys(map).length === 0 &&
    /\p{L}/u.test(JSON.stringify(first[0]!.value))
  )
}

const headerless: Surveyor = ([first], source, name) =>
  isHeaderless(first, source) && !source.pictureColumns
    ? {
        implied: { map: { prompt: '1', answer: '2' } },
        note: `${name} has no header, so its first column is taken as the prompt and its second as the answer.`,
      }
    : undefined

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
const surveyors = [
  sameColumns,
  answersToPictures,
  jsonSheet,
  labelledTexts,
  improvedAnswers,
  labelSheet,
  headerless,
  numberedAnswers,
  gradedLabels,
]

function surveyTexts(sample: Cells[], source: RowSource, name: string): Survey {
  let found: Survey | undefined
  for (const surveyor of surveyors) found ??= surveyor(sample, source, name)
  const hasLabels = answersAreLabels(sample, { ...source, ...found?.implied }, found?.hasLabels ?? false)
  return { ...found, hasLabels }
}

/** Surveys the first rows of the file `name`. Its columns of pictures are found first, and the rest are surveyed. */
export function survey(sample: Cells[], source: RowSource, name: string, finder?: PictureFinder): Survey {
  if (sample.length === 0) return {}
  let plain: Survey | undefined
  const asText = () => (plain ??= surveyTexts(sample, source, name))
  let trial: ShapedRow[] | undefined
  function isUnread(column: string): boolean {
    trial ??= tryReading(sample.slice(0, TRIAL_ROWS), { ...source, ...asText().implied })
    return trial.length > 0 && trial.every(({ columns }) => !Object.values(columns()).flat().includes(column))
  }
  const pictureColumns = finder && findPictureColumns(sample, source, finder, isUnread)
  const isShown = sample.some((cells) => cells.some(({ column }) => pictureColumns?.includes(column)))
  if (!isShown) return { ...asText(), pictureColumns }

  const { image, ...map } = source.map ?? {}
  const found = surveyTexts(sample, { ...source, map, pictureColumns }, name)
  // An answer's `map` replaces the user's, so it must still name their pictures.
  for (const reading of [found.implied, ...(found.question?.answers ?? []).map((answer) => answer.reading)])
    if (reading?.map && image !== undefined) reading.map.image = image
  // A folder's columns are Whetstone's own, so nothing was assumed about them.
  if (finder?.origin.isFolder) return { ...found, note: undefined, isFolder: true, pictureColumns, hasPictures: true }
  return { ...found, pictureColumns, hasPictures: true }
}
