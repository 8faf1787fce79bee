/** Recognises a sheet of texts and their labels by its values, when the names of its columns fit no shape. */
import type { Question, Reading } from '../../contract/dataset'
import { quoted } from '../../formats/row-problem'
import { suggestedBy } from '../accounting/names'
import { meaningOf, wordsIn } from '../shapes/columns'
import { knownRole } from '../shapes/conversation'
import { correspond, type Profile } from './profile'

/** Beside a `text` that is longer than this on average, a column of few values may only sort documents. */
const MAX_TEXT_CHARACTERS = 1000
/** With this many rows, the only column beside a text is taken as its labels even if many of them are rare. */
const MANY_ROWS = 100
const MOST_CONVERSATIONS = 0.8
/** Values with more words than this on average may be requests. */
const MAX_NAME_WORDS = 2.5

export interface LabelSheet {
  /** The columns that make the prompt. */
  texts: Profile[]
  /** The columns that could be the labels, likeliest first. */
  labels: Profile[]
}

export interface Sample {
  columns: Profile[]
  rows: number
  /** Whether the file goes on. Its rows may then be sorted, so that the sample has only one label. */
  isPartial: boolean
  /** The column that would otherwise be read as documents. */
  document?: string | undefined
}

const isAnswer = ({ name }: Profile) => meaningOf(name) === 'answer' || suggestedBy(name)('answer', 'head')
const isHeading = ({ name }: Profile) => suggestedBy(name)('heading')

/** Returns a `text` after its subject or title, if it has one. A `subject` of few values is a topic, and is left out. */
export function withHeading(text: Profile, { columns }: Sample): Profile[] {
  const [heading, other] = columns.filter((column) => isHeading(column) && column.isWritten && !column.repeats())
  return heading && !other ? [heading, text] : [text]
}

/** Lists the columns beside `text` that could be its labels, likeliest first. */
export function labelsBeside(text: Profile, { columns, rows, isPartial, document }: Sample): Profile[] {
  const others = columns.filter((column) => column !== text && column.isBrief && column.values.length >= rows / 2)
  const isMetadata = (column: Profile) => suggestedBy(column.name)('metadata') && !column.isNamedLabel
  const plain = others.filter((column) => !isMetadata(column))
  const found = plain.filter((column) => {
    if (column.counts.size === 1) return isPartial && !document && (column.isNamedLabel || plain.length === 1)
    // A file that can be read as documents is read otherwise only if its values show labels, whatever their name.
    if (document) return column.repeats(column.isNamedLabel && rows >= MANY_ROWS)
    const isLone = plain.length === 1 && rows >= MANY_ROWS && (!column.isNumeric || isAnswer(column))
    return column.repeats(column.isNamedLabel || isLone)
  })
  // A status or a language describes a document. Beside any other text, it is the only thing left to learn.
  const grades = document ? [] : others.filter((column) => suggestedBy(column.name)('grade') && column.repeats())
  const candidates = found.length > 0 ? found : grades
  return candidates
    .filter((column) => !column.isNumeric || !candidates.some((other) => !other.isNumeric && correspond(column, other)))
    .sort((one, other) => Number(other.isNamedLabel) - Number(one.isNamedLabel))
}

/** Whether two texts are the parts of one input. They could otherwise be a request and the reply to it. */
function areOneInput(texts: Profile[], label: Profile): boolean {
  const stems = new Set(texts.map(({ name }) => wordsIn(name)[0]))
  return texts.some(isHeading) || stems.size === 1 || suggestedBy(label.name)('class')
}

/**
 * Whether `label` names the speakers in a file with one message in each row. It does if it holds roles, or if another
 * column divides the rows into conversations that have several speakers, and that mostly open with the same one.
 */
function areSpeakers(label: Profile, { columns, rows }: Sample): boolean {
  const roles = [...label.counts.keys()].map(knownRole)
  if (roles.includes('user') && roles.includes('assistant')) return true
  return columns.some(({ values, counts }) => {
    if (values.length !== rows || label.values.length !== rows || counts.size < 2) return false
    const starts = [...values.keys()].filter((row) => values[row] !== values[row - 1])
    if (starts.length !== counts.size) return false
    const turns = starts.map((start, index) => label.values.slice(start, starts[index + 1]))
    const alike = turns.filter((speakers) => speakers[0] === label.values[0] && new Set(speakers).size > 1)
    return alike.length >= MOST_CONVERSATIONS * turns.length
  })
}

/**
 * Whether a column of few values asks for the text that follows it, as "Tell me a joke" does. Learning it as the text's
 * label would turn the task around.
 */
function asksFor(text: Profile, column: Profile, { columns }: Sample): boolean {
  if (suggestedBy(column.name)('class')) return false
  if (columns.indexOf(column) > columns.indexOf(text)) return false
  const isRequest = column.name === '1' || /^(system|prompt|instruction|input)$/.test(meaningOf(column.name) ?? '')
  return meaningOf(text.name) === 'answer' || (isRequest && column.words > MAX_NAME_WORDS)
}

export function findLabelSheet(sample: Sample): LabelSheet | undefined {
  const { columns, document } = sample
  const written = columns.filter(
    (column) => column.isWritten && (column.name === document || !column.repeats(column.isNamedLabel)),
  )
  const main = document
    ? written.find(({ name }) => name === document)
    : written.filter(({ counts }) => counts.size > 1).sort((one, other) => other.characters - one.characters)[0]
  if (!main || (document && main.characters > MAX_TEXT_CHARACTERS)) return undefined
  const labels = labelsBeside(main, sample)
  if (labels.length === 0 || labels.some((label) => areSpeakers(label, sample) || asksFor(main, label, sample)))
    return undefined
  if (document) return { texts: withHeading(main, sample), labels }

  // A few words beside a longer text are most often a name, of a person or of a product.
  const isPart = (column: Profile) =>
    isHeading(column) ||
    (!suggestedBy(column.name)('metadata') && column.words > Math.min(MAX_NAME_WORDS, main.words / 2))
  const texts = written.filter(
    (column) => column === main || (!labels.includes(column) && column.counts.size > 1 && isPart(column)),
  )
  if (texts.length > 1 && (texts.length > 2 || texts.some(isAnswer) || !areOneInput(texts, labels[0]!)))
    return undefined
  return { texts, labels }
}

export const promptIn = ({ texts }: Pick<LabelSheet, 'texts'>) =>
  texts.length === 1 ? texts[0]!.name : texts.map(({ name }) => name)
export const namesOf = (columns: Profile[], joiner: string) => columns.map(({ name }) => quoted(name)).join(joiner)

/** Asks which of several columns holds the labels. An answer leaves the others out, so that none is asked about again. */
export function whichLabels(sheet: LabelSheet, { ignore = [] }: Reading, document: string | undefined): Question {
  const { texts, labels } = sheet
  const answers = labels.map((label): Question['answers'][number] => ({
    label: `${quoted(label.name)}, with values such as ${[...label.counts.keys()].slice(0, 3).map(quoted).join(', ')}`,
    reading: {
      map: { prompt: promptIn(sheet), answer: label.name },
      ignore: [...ignore, ...labels.flatMap((other) => (other === label ? [] : other.name))],
    },
  }))
  if (document)
    answers.push({ label: 'None, train on the texts alone', reading: { map: { text: document } }, kind: 'text' })
  return {
    column: labels[0]!.name,
    may_be: 'answer',
    text: `Which column should the model learn to give for ${namesOf(texts, ' and ')}: ${namesOf(labels, ' or ')}?`,
    answers,
  }
}
