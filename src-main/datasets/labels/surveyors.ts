/** The parts of a file's survey that find a column of texts and a column of their labels. */
import { attempt, quoted, RowProblem } from '../../formats/row-problem'
import { suggestedBy } from '../accounting/names'
import type { Cells } from '../files/format'
import { meaningOf, plainName } from '../shapes/columns'
import { rowReader } from '../shapes/row-reader'
import { columnsOf, type RowSource, SURVEYED, type Surveyor, TRIAL_ROWS, tryReading } from '../surveying'
import { correspond, Profile } from './profile'
import { findLabelSheet, labelsBeside, namesOf, promptIn, type Sample, whichLabels, withHeading } from './sheet'

/** Beside texts that are no longer than this on average, a lone category is taken as their answer without asking. */
const MAX_SENTENCE_CHARACTERS = 300
/** A wider table is not searched for labels. */
export const MAX_COLUMNS = 200

export const isLeftToUs = ({ asText, asTasks, map = {} }: RowSource) =>
  !asText && !asTasks && Object.keys(map).length === 0

function describe(sample: Cells[], source: RowSource, document: string | undefined): Sample {
  const names = columnsOf(sample, source)
  const columns = (names.length > MAX_COLUMNS ? [] : names)
    // A `map` could not tell two columns of one name apart.
    .filter((name) => names.indexOf(name) === names.lastIndexOf(name))
    .map((name) => new Profile(name, sample))
    .filter(({ values, isNested }) => values.length > 0 && !isNested)
  return { columns, rows: sample.length, isPartial: sample.length === SURVEYED.rows, document }
}

export const takenAs = (name: string, prompt: string, answer: string) =>
  `In ${name}, ${prompt} is taken as the prompt and ${quoted(answer)} as its answer.`
export const orAsText = (column: string) =>
  ` To train on ${quoted(column)} alone, as documents, use the method \`text\`.`

/**
 * A file that has the columns of the training data is read by them, since it may be too small to show what they hold.
 * Columns that have their usual names are left to the shapes, which also read the columns that go with them.
 */
export const sameColumns: Surveyor = (sample, source) => {
  const { prompt = [], answer = [], options } = source.trainedColumns ?? {}
  if (!isLeftToUs(source) || options || prompt.length === 0 || answer.length === 0) return undefined
  const isUsual = (name: string) =>
    /^(prompt|instruction|input|context|messages|conversations)$/.test(meaningOf(name) ?? '')
  if (prompt.every(isUsual) && answer.every((name) => meaningOf(name) === 'answer')) return undefined
  const present = columnsOf(sample, source).map(plainName)
  if (![...prompt, ...answer].every((name) => present.includes(plainName(name)))) return undefined
  return { implied: { map: { prompt, answer } }, hasLabels: true }
}

/** A `text` beside one column that is named like a class. */
export const labelledTexts: Surveyor = (sample, source, name) => {
  if (!isLeftToUs(source)) return undefined
  const [trial] = tryReading(sample.slice(0, TRIAL_ROWS), source)
  if (!trial || !('text' in trial.row)) return undefined
  const text = new Profile(trial.replyColumn!, sample)
  const beside = columnsOf(sample, source)
    .filter((column) => column !== text.name && !suggestedBy(column)('metadata'))
    .map((column) => new Profile(column, sample))
    .filter(({ values, isNested }) => values.length > 0 || isNested)
  // The rows may be sorted by their class, so a full sample with one class proves nothing.
  const isLoneCategory = ({ name, counts }: Profile) =>
    plainName(name) === 'category' &&
    beside.length === 1 &&
    text.characters <= MAX_SENTENCE_CHARACTERS &&
    (counts.size > 1 || sample.length === SURVEYED.rows)
  const [answer, ...others] = beside.filter((column) => suggestedBy(column.name)('class') || isLoneCategory(column))
  if (answer === undefined || others.length > 0) return undefined

  const described = describe(sample, source, text.name)
  const texts = withHeading(text, described)
  const rivals = labelsBeside(text, described).filter(({ name }) => name !== answer.name && name !== text.name)
  const instead = rivals.length > 0 ? ` To learn ${namesOf(rivals, ' or ')} instead, map it as the \`answer\`.` : ''
  return {
    implied: { map: { prompt: promptIn({ texts }), answer: answer.name } },
    note: takenAs(name, namesOf(texts, ' with '), answer.name) + instead + orAsText(text.name),
    hasLabels: true,
  }
}

/** Whether the names alone show another shape, even if the first rows are too broken to be read as it. */
export function isNamedOtherwise(columns: string[]): boolean {
  const meanings = columns.map((column) => meaningOf(column) ?? '')
  const has = (pattern: RegExp) => meanings.some((meaning) => pattern.test(meaning))
  return has(/^(messages|conversations|chosen|rejected)$/) || (has(/^(prompt|instruction|input)$/) && has(/^answer$/))
}

/** Texts and their labels under any names, or under none. A `map` may have named the labels alone. */
export const labelSheet: Surveyor = (sample, source, name) => {
  const { answer: chosen, ...otherFields } = source.map ?? {}
  if (!isLeftToUs({ ...source, map: otherFields }) || source.good_labels) return undefined
  const [trial] = tryReading(sample.slice(0, TRIAL_ROWS), source)
  if ((trial && !('text' in trial.row)) || isNamedOtherwise(columnsOf(sample, source))) return undefined
  const document = trial?.replyColumn
  const described = describe(sample, source, document)
  const sheet = findLabelSheet(described)
  if (!sheet) return undefined

  const answer = chosen ?? sheet.labels[0]!.name
  const map = { prompt: promptIn(sheet), answer }
  const reading = attempt(() => rowReader({ ...source, map })(sample[0]!))
  if (chosen !== undefined && reading instanceof RowProblem) return undefined
  const explained = described.columns.filter((column) => sheet.labels.some((label) => correspond(column, label)))
  const found = { implied: { map }, hasLabels: true, explained: explained.map(({ name }) => name) }
  if (chosen === undefined && sheet.labels.length > 1)
    return { ...found, question: whichLabels(sheet, source, document) }

  const hasHeader = sample[0]!.some(({ column }, at) => column !== String(at + 1))
  const prompt = namesOf(sheet.texts, ' with ')
  const note = hasHeader
    ? takenAs(name, prompt, String(answer))
    : `${name} has no header, so column ${sheet.texts.map(({ name }) => name).join(' with ')} is taken as the prompt and column ${String(answer)} as its answer.`
  return { ...found, note: note + (document ? orAsText(document) : '') }
}

/**
 * Whether the answers are labels, which are then read without the spaces around them. A space would otherwise make a
 * second label, which looks the same and has other tokens.
 */
export function answersAreLabels(sample: Cells[], settings: RowSource, isLikely: boolean): boolean {
  const [trial] = tryReading(sample.slice(0, TRIAL_ROWS), settings)
  if (trial?.replyColumn === undefined || !('messages' in trial.row)) return false
  const answers = new Profile(trial.replyColumn, sample)
  return isLikely ? answers.isBrief : answers.repeats(answers.isNamedLabel)
}
