/** Finds the kind of task from the answers of a dataset, in bounded memory. */
import type { LabelCount, TaskKind } from '../../contract/task-kind'
import type { TaskExample } from '../../contract/task'
import { type Json, parseJson } from '../../formats/json'
import { attempt, RowProblem } from '../../formats/row-problem'
import { suggestedBy } from '../accounting/names'
import { limits } from '../limits'

/** The share of the answers that must be JSON, numbers or short, for that to be the kind of task. */
const MOST = 0.9
const MAX_SHORT_WORDS = 6
/** More distinct numbers than this are quantities, unless their column is named like a class. */
const MAX_NUMERIC_LABELS = 12

const FENCED = /^```[\w-]*\s*\n([^]*)```$/
const NUMBER = /^[-+−]?\p{Sc}?(\d[\d.,'\s]*|\.\d+)(\/\d+)?\s?[%\p{Sc}]?$/u
/** In scripts that are written without spaces, two characters count as a word. */
const WORD =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]{1,2}|[^\s\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]{1,30}/gu

export const countWords = (text: string) => text.match(WORD)?.length ?? 0
export const isNumeral = (text: string) => text.length <= limits.labelCharacters && NUMBER.test(text)
export const couldBeLabel = (text: string) =>
  text !== '' && text.length <= limits.labelCharacters && !text.includes('\n')
const isShort = (text: string) => text.length <= limits.labelCharacters && countWords(text) <= MAX_SHORT_WORDS

export function isNamedLikeClass(column: string): boolean {
  const suggests = suggestedBy(column)
  return suggests('class') || (suggests('group') && !suggests('heading'))
}

/** The object or list that an answer is, with or without a code fence around it. */
export function structureIn(answer: string): Json | undefined {
  const text = (FENCED.exec(answer.trim())?.[1] ?? answer).trim()
  if (!/^[[{]/.test(text) || !/[\]}]$/.test(text)) return undefined
  const value = attempt(() => parseJson(text, 'The answer'))
  return value instanceof RowProblem ? undefined : value
}

/**
 * Whether values that were seen `counts` times each are a set of labels. The share of rows whose value was seen only
 * once estimates how often a new row would have a new value (Good and Turing), which must be seldom. A column that is
 * named like a class may have more rare values.
 */
export function areLabels(counts: Map<string, number>, isNamed: boolean): boolean {
  const sizes = [...counts.values()]
  const rows = sizes.reduce((sum, size) => sum + size, 0)
  const once = sizes.filter((size) => size === 1).length
  if (counts.size < 2) return false
  if (isNamed) return once <= 0.6 * rows || rows <= 5
  if (counts.size > MAX_NUMERIC_LABELS && [...counts.keys()].every(isNumeral)) return false
  return 2 * counts.size <= rows && once <= Math.max(1, 0.1 * rows)
}

/** V8's slices keep the whole of the original string in memory, so a new key is copied. */
export function countIn(counts: Map<string, number>, text: string): void {
  counts.set(counts.has(text) ? text : structuredClone(text), (counts.get(text) ?? 0) + 1)
}

export class AnswerTally {
  /** The rows of each distinct answer, for as long as the answers could be labels. */
  private counts: Map<string, number> | undefined = new Map()
  /** The same without the rows that repeat a prompt. A file with each row twice has no labels for that. */
  private readonly unrepeated = new Map<string, number>()
  private readonly seen = { rows: 0, calls: 0, tools: 0, reasoned: 0, json: 0, fenced: 0, numbers: 0, short: 0 }
  /** Answers that are too long for a label. A few, such as a note typed into the wrong cell, change nothing. */
  private unlikeLabels = 0

  /** `column` is the name of the column that the answers come from. */
  constructor(readonly column?: string) {}

  add({ answer, tools }: TaskExample, isRepeat: boolean): void {
    const { seen } = this
    const text = answer.content.trim()
    seen.rows++
    if (answer.tool_calls?.length) seen.calls++
    if (tools?.length) seen.tools++
    if (answer.reasoning_content) seen.reasoned++
    if (isNumeral(text)) seen.numbers++
    if (isShort(text)) seen.short++
    if (structureIn(text) !== undefined) {
      seen.json++
      if (text.startsWith('`')) seen.fenced++
    }
    if (!couldBeLabel(text)) this.unlikeLabels++
    if (seen.calls > 0 || text.length > 10 * limits.labelCharacters) this.counts = undefined
    if (!this.counts) return
    countIn(this.counts, text)
    if (!isRepeat || !this.unrepeated.has(text)) countIn(this.unrepeated, text)
    if (this.counts.size > limits.labels) this.counts = undefined
  }

  get mayBeLabels(): boolean {
    return this.counts !== undefined
  }

  /** Whether most replies start with reasoning or a code fence. A grammar of the bare answer would cut that out. */
  get isWrapped(): boolean {
    return 2 * Math.max(this.seen.reasoned, this.seen.fenced) > this.seen.rows
  }

  get kind(): TaskKind {
    const { rows, calls, tools, json, numbers, short } = this.seen
    if (calls > 0 && 2 * Math.max(calls, tools) >= rows) return 'tool_calls'
    if (json >= MOST * rows || (json > 2 && json === rows - 1)) return 'json'
    const isNamed = this.column !== undefined && isNamedLikeClass(this.column)
    if (this.counts && !this.isWrapped && this.unlikeLabels <= 0.01 * rows && areLabels(this.unrepeated, isNamed))
      return 'labels'
    if (numbers >= MOST * rows) return 'number'
    return short >= MOST * rows ? 'short' : 'text'
  }

  /** The distinct answers, commonest first. */
  get labels(): LabelCount[] {
    return [...(this.counts ?? [])]
      .map(([label, rows]) => ({ label, rows }))
      .sort((one, other) => other.rows - one.rows || (one.label < other.label ? -1 : 1))
  }
}
