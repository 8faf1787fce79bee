/**
 * Decides which unused columns to ask about. Most are only named. A question stops a run, so one is asked only if
 * leaving the column out could teach the model the wrong thing.
 */
import { atLeast, type ColumnMap, type DataKind, type Question, type Reading } from '../../contract/dataset'
import { quoted } from '../../formats/row-problem'
import { plainName, wordsIn } from '../shapes/columns'
import { optionColumns } from '../shapes/options'
import { verdictOf } from '../shapes/verdicts'
import type { Evidence } from './evidence'
import { suggestedBy } from './names'

/** How the rows that left a column unused were read. */
export interface Setting {
  kind: DataKind
  reading: Reading
  /** The column that gave the answers, or the texts of documents. */
  replyColumn: string | undefined
  /** Whether the rows are plain texts that may each be an example to label, and are not yet known to be documents. */
  mayBeExamples: boolean
  hasShortTexts: boolean
  /** The unused columns that hold one option each. */
  optionColumns: string[]
}

type Doubt = Pick<Question, 'may_be' | 'text' | 'answers'> & { leaveOut: string; columns?: string[] }
type Suspicion = (column: Evidence, setting: Setting, suggests: ReturnType<typeof suggestedBy>) => Doubt | undefined

const mapping = ({ map }: Reading, fields: ColumnMap): Reading => ({ map: { ...map, ...fields } })

const picture: Suspicion = ({ path, hasMedia }) =>
  hasMedia
    ? {
        may_be: 'picture',
        text: `${quoted(path)} seems to hold pictures or other media that will not be read. Pictures need a model that reads them, and must be beside the sheet or be mapped as its image. Do the rows make sense without them?`,
        answers: [],
        leaveOut: 'Yes, train on the text alone',
      }
    : undefined

const mask: Suspicion = ({ path, values, hasNo, isNested }, { kind }, suggests) => {
  if (kind === 'tasks' || suggests('metadata')) return undefined
  const isWeighted = isNested ? suggests('training') : hasNo && suggests('training', 'head')
  const isSkipped = suggests('skip') && [...values].some((value) => verdictOf(value))
  if (!suggests('mask') && !isSkipped && !isWeighted) return undefined
  return {
    may_be: 'mask',
    text: `${quoted(path)} seems to mark parts that are not to be trained, in a way that cannot be honoured. A whole reply can be left out with "weight": 0. Should the marked parts be trained?`,
    answers: [],
    leaveOut: 'Yes, train on them too',
  }
}

/** A score with more values than this is offered only its quartiles to be split at. */
const MAX_LISTED_GRADES = 6

/** The ways in which the values of a verdict could be split into good and bad. */
function splitsOf({ values, isNumeric, isFreeForm, numbers }: Evidence): { label: string; good_labels?: string[] }[] {
  if (isNumeric && values.size > MAX_LISTED_GRADES) {
    const rising = numbers.toSorted((one, other) => one - other)
    const quartiles = new Set([3, 2, 1].map((quarter) => rising[Math.floor((quarter * rising.length) / 4)]!))
    quartiles.delete(rising[0]!)
    return [...quartiles].map((lowest) => ({
      label: `Yes, and ${lowest} or more marks a good one`,
      good_labels: [atLeast(lowest)],
    }))
  }
  if (isFreeForm) return []
  const listed = [...values]
  const good = listed.filter((value) => verdictOf(value))
  if (listed.every((value) => verdictOf(value) !== undefined))
    return [{ label: good.length > 0 ? `Yes, and ${good.map(quoted).join(' or ')} marks a good one` : 'Yes' }]
  if (!isNumeric)
    return listed.map((value) => ({ label: `Yes, and only ${quoted(value)} marks a good one`, good_labels: [value] }))
  const falling = listed.toSorted((one, other) => Number(other) - Number(one))
  return falling.slice(0, -1).map((value, index) => ({
    label: `Yes, and ${value} or more marks a good one`,
    good_labels: falling.slice(0, index + 1),
  }))
}

/** Values that judge a reply, whatever their column is called. */
const TELLING = /^(good|bad|thumbs|(un|not.?)?helpful|(in)?correct|👍|👎|pass|fail|up|down|(dis)?like|approv|reject)/iu

const verdict: Suspicion = (column, { kind, reading }, suggests) => {
  const { path, values, isFreeForm, isNumeric, isNested } = column
  const verdicts = [...values].map((value) => verdictOf(value))
  if (kind !== 'chat' || (values.size < 2 && !isFreeForm && verdicts[0] !== false)) return undefined
  // Good and bad may have a third value between them, such as "neutral".
  const isWorded = !isFreeForm && verdicts.includes(false) && (verdicts.includes(true) || !verdicts.includes(undefined))
  const isLabel = /^(labels?|tag|class|result|outcome|eval(uation)?|review)$/.test(wordsIn(path).at(-1) ?? '')
  // Yes and no may answer any question, and a sentiment describes the prompt, so such values need a name that fits.
  const isTelling =
    isWorded && !suggests('class') && !suggests('group') && [...values].some((value) => TELLING.test(value))
  const isMetadata = suggests('metadata') || suggests('group')
  const isNamed =
    suggests('verdict') &&
    (isMetadata ? isWorded && !isNumeric : isNumeric || isNested || isWorded || (!isFreeForm && !suggests('answer')))
  if (!isNamed && !isTelling && !(isLabel && !isMetadata && (isWorded || isNumeric))) return undefined

  const splits = column.isColumn && !isNested ? splitsOf(column) : []
  const seen = [...values].slice(0, 4).map(quoted).join(', ')
  return {
    may_be: 'verdict',
    text: `Is ${quoted(path)} a verdict on the reply? It has values such as ${seen}. If it is left out, the bad replies are trained along with the good ones.`,
    answers: splits.map(({ label, ...split }) => ({
      label,
      reading: { ...mapping(reading, { label: path }), ...split },
      kind: 'labelled',
    })),
    leaveOut: 'No, train on every reply',
  }
}

const options: Suspicion = ({ path, isColumn, isNewToPrompt, isNumeric, isNested, values }, setting, suggests) => {
  const group = setting.optionColumns
  const isFirst = group[0] === path
  if (setting.kind === 'text' || !isNewToPrompt || (group.includes(path) && !isFirst)) return undefined
  // An object of settings, such as a temperature, is often called `options` too.
  const isSettings = isNested && [...values].some((value) => /^\{"\w{3,}":[^[]/.test(value))
  if (!isFirst && (!suggests('options') || suggests('metadata') || suggests('group') || isNumeric || isSettings))
    return undefined
  const columns = isFirst ? group : [path]
  const names = [...(isFirst && plainName(setting.replyColumn ?? '') === 'a' ? [setting.replyColumn!] : []), ...columns]
  return {
    may_be: 'options',
    text: `Does ${names.map(quoted).join(' + ')} hold options to choose among? If they are left out, the model is trained to answer without seeing them.`,
    answers: isColumn
      ? [{ label: 'Yes, add them to the prompt', reading: mapping(setting.reading, { options: names }) }]
      : [],
    leaveOut: 'No, leave them out',
    columns,
  }
}

/** Beside a plain text, almost any other column could be what the model should say about it. */
const answerToText: Suspicion = (
  { path, isColumn, isNumeric, isNested, isFreeForm, isNewToReply, values, count },
  setting,
  suggests,
) => {
  const isNamed = suggests('class') || suggests('answer')
  const isMetadata = suggests('metadata') && !suggests('class') && !(suggests('grade', 'head') && !isFreeForm)
  const isConstant = count > 1 && values.size === 1 && !isFreeForm
  if (!setting.mayBeExamples || !isColumn || isMetadata || isConstant) return undefined
  if (!isNamed && (!setting.hasShortTexts || isNested || !isNewToReply || (isNumeric && isFreeForm))) return undefined
  const prompt = setting.replyColumn!
  return {
    may_be: 'answer',
    text: `Is ${quoted(path)} the answer to ${quoted(prompt)}? If it is left out, the model only learns to write such texts.`,
    answers: [
      { label: 'Yes, it is the answer', reading: mapping(setting.reading, { prompt, answer: path }), kind: 'chat' },
    ],
    leaveOut: 'No, train on the texts alone',
  }
}

const answer: Suspicion = ({ path, isColumn, isNewToReply }, { kind, reading, replyColumn }, suggests) => {
  if ((kind !== 'chat' && kind !== 'tasks') || !isNewToReply) return undefined
  if (suggests('metadata') || suggests('group') || suggests('worse') || suggests('options')) return undefined
  const isBetter = suggests('better') && (suggests('answer') || !/[^a-z]/i.test(path))
  // Once the user has chosen the answer, only a column that claims to improve on it is in doubt.
  const isSettled = reading.map?.answer !== undefined
  if (
    isSettled
      ? !isBetter || /^(chosen|preferred)/i.test(path) || suggestedBy(replyColumn ?? '')('better')
      : !isBetter && !suggests('answer', 'head')
  )
    return undefined

  const { answer: _replaced, ...others } = reading.map ?? {}
  const asPairs = {
    label: `It is better than ${quoted(replyColumn ?? '')}, so train on pairs`,
    reading: { map: { ...others, chosen: path, rejected: replyColumn! } },
    kind: 'pairs' as const,
  }
  const asAnswer = { label: 'Yes, it is the answer', reading: mapping(reading, { answer: path }) }
  const canMap = isColumn && (replyColumn !== undefined || kind === 'tasks')
  return {
    may_be: 'answer',
    text: `Is ${quoted(path)} the answer to learn? As it is, ${replyColumn ? quoted(replyColumn) : 'another text'} is taken as the answer.`,
    answers: canMap ? [asAnswer, ...(kind === 'chat' ? [asPairs] : [])] : [],
    leaveOut: 'No, leave it out',
  }
}

/** The first of these that has a doubt about a column asks its question. */
const suspicions = [picture, mask, answerToText, verdict, options, answer]

/**
 * Returns the names of the unused columns that hold one option each. Column A may have been taken as the answer. If
 * every answer is a letter, any columns of text may be its options, whatever they are called.
 */
export function unusedOptionColumns(
  unused: Evidence[],
  replyColumn: string | undefined,
  areLetters: boolean,
): string[] {
  const paths = unused.map(({ path }) => path)
  const names = replyColumn !== undefined && plainName(replyColumn) === 'a' ? [replyColumn, ...paths] : paths
  const group = optionColumns(names.map((column) => ({ column })))
  if (group) return group.map(({ column }) => column).filter((column) => paths.includes(column))
  const texts = unused.filter(
    ({ path, isNumeric }) => !isNumeric && !suggestedBy(path)('metadata') && !suggestedBy(path)('group'),
  )
  return areLetters && texts.length > 1 ? texts.map(({ path }) => path) : []
}

export function questionAbout(column: Evidence, setting: Setting): Question | undefined {
  if (column.count === 0) return undefined
  const suggests = suggestedBy(column.path)
  for (const suspicion of suspicions) {
    const doubt = suspicion(column, setting, suggests)
    if (!doubt) continue
    const { may_be, text, answers, leaveOut, columns = [column.path] } = doubt
    const ignore = [...(setting.reading.ignore ?? []), ...columns]
    return { column: column.path, may_be, text, answers: [...answers, { label: leaveOut, reading: { ignore } }] }
  }
  return undefined
}
