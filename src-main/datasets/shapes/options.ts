/** Multiple-choice questions, whose options join the prompt, and whose answer may be a letter or a number. */
import { AnswerIndex } from '../../contract/dataset'
import { isObject, type Json, parseJson } from '../../formats/json'
import { attempt, quoted, RowProblem } from '../../formats/row-problem'
import { pythonToJson } from '../files/python-literal'
import { type Cell, takeKey } from './cell'
import { asText, looksLikeList, meaningOf, plainName, textOf } from './columns'

/** Matches the plain name of a column that holds all of the options. */
export const OPTIONS_LIST = /^((answer|mc|multiple)?(choices|options)|endings|possibleanswers)$/
/** Matches the plain name of a column that holds one option, and captures its stem and its letter or number. */
const ONE_OPTION = /^\(?(option|opt|op|choice|alternative|answer|ans|ending|sol|(?=[a-z]))([a-z]|\d{1,2})[.)]?$/
/** Matches the plain name of a column that says which option is right, other than the usual names of an answer. */
const KEY =
  /^((correct|right|gold|true)(answer|option|choice|letter|label)?(index|idx|key)?|(answer|option|choice)(key|index|idx|letter|label|number)|key|label|cop|groundtruth)$/

const LETTERS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZ'
const letterAt = (index: number) => LETTERS[index] ?? String(index + 1)

export interface Option {
  label: string
  text: string
}

/** Finds columns that hold one option each, such as A, B and C, or `option1` and `option2`. There are at least two. */
export function optionColumns<Named extends { column: string }>(cells: Named[]): Named[] | undefined {
  if (cells.length < 2) return undefined
  const byMark = new Map<string, Named>()
  for (const cell of cells) {
    const [, stem, mark] = ONE_OPTION.exec(plainName(cell.column)) ?? []
    if (mark) byMark.set(`${stem} ${mark}`, cell)
  }
  for (const key of byMark.keys()) {
    const [stem, first] = key.split(' ') as [string, string]
    if (!/^[a01]$/.test(first) || (first === '1' && byMark.has(`${stem} 0`))) continue
    const at = (index: number) =>
      byMark.get(`${stem} ${first === 'a' ? letterAt(index).toLowerCase() : Number(first) + index}`)
    const group: Named[] = []
    for (let cell = at(0); cell; cell = at(group.length)) group.push(cell)
    if (group.length > 1) return group
  }
  return undefined
}

/** Parses a list or an object that a CSV cell holds as text, and returns any other value as it is. */
function parsed(value: Json): Json {
  if (typeof value !== 'string' || !(looksLikeList(value) || /^\s*\{\s*["']/.test(value))) return value
  // `pythonToJson` takes a list of lists or of dictionaries, so the value is wrapped in one.
  const wrapped = attempt(() => parseJson(pythonToJson(`[${value}]`) ?? `[${value}]`, 'It', 2))
  return Array.isArray(wrapped) && wrapped.length === 1 ? wrapped[0]! : value
}

/** Reads `[text]`, `[{label, text}]`, `{label: [], text: []}` or `{A: text}`, and returns undefined for any other. */
export function listedOptions(given: Json): Option[] | undefined {
  const value = parsed(given)
  let pairs: [label: Json | undefined, text: Json | undefined][]
  if (Array.isArray(value))
    pairs = value.map((item) =>
      isObject(item) ? [item.label ?? item.key, item.text ?? item.value ?? item] : [undefined, item],
    )
  else if (!isObject(value)) return undefined
  else if (Array.isArray(value.text))
    pairs = value.text.map((text, index) => [Array.isArray(value.label) ? value.label[index] : undefined, text])
  else if (Object.keys(value).every((key) => /^([a-z]|\d{1,2})$/i.test(key))) pairs = Object.entries(value)
  else return undefined
  if (pairs.some((pair) => pair.some((part) => typeof part === 'object' && part !== null))) return undefined
  return pairs.map(([label, text], index) => ({ label: asText(label, '') || letterAt(index), text: asText(text, '') }))
}

/** Finds the cells that hold a row's options, by their names. */
export function findOptions(cells: Cell[]): Cell[] | undefined {
  const hasKey = cells.some(({ column }) => KEY.test(plainName(column)))
  const isNamed = (name: string) => OPTIONS_LIST.test(name) || (name === 'answers' && hasKey)
  const list = cells.find(({ column, peek }) => isNamed(plainName(column)) && (listedOptions(peek)?.length ?? 0) > 1)
  return list ? [list] : optionColumns(cells)
}

/** Finds the cell that says which option is right, if the row has no column that is named as an answer. */
export function findKey(cells: Cell[]): Cell | undefined {
  const answers = cells.filter(({ column }) => meaningOf(column) === 'answer')
  const keys = answers.length > 0 ? answers : cells.filter(({ column }) => KEY.test(plainName(column)))
  return keys.length === 1 ? keys[0] : undefined
}

/** Writes an option after its label, unless it starts with that label already. */
function lineOf({ label, text }: Option): string {
  return /^\(?(\w{1,2})(?:\)|[.:] )/.exec(text)?.[1]!.toUpperCase() === label.toUpperCase() ? text : `${label}. ${text}`
}

/** The answer as it is written, except that "Option B" gives "B". */
function answerIn({ peek }: Cell): string {
  const answer = typeof peek === 'object' ? '' : String(peek).trim()
  return answer.replace(/^(option|choice)\s*(?=[a-z]$|\d+$)/i, '')
}

/** Matches the end of a text that an item of a list follows, as in "B. ", "(2) " or "- ". */
const BEFORE_ITEM = /(^|\s)(\(?\w{1,2}[.):]|[-*•]) ?$/

/** What a row's answer shows about the way in which its options are counted. */
export interface Numbering {
  /** The columns of the options. */
  columns: string[]
  /** The ways in which the answer could pick one of them. It is undefined unless the answer is a number. */
  fitting: AnswerIndex[] | undefined
  /** The way that the columns' names suggest, as `option1` and `option2` do. */
  named: AnswerIndex | undefined
}

/** The options of one row. */
export class Options {
  /** Undefined if the options are one piece of text, which is then shown as it is. */
  private readonly listed: Option[] | undefined
  private readonly text: string

  constructor(private readonly cells: Cell[]) {
    this.listed =
      cells.length > 1
        ? cells.map((cell, index) => ({ label: letterAt(index), text: textOf(cell) }))
        : listedOptions(cells[0]!.value)
    this.text =
      this.listed
        ?.filter(({ text }) => text.trim() !== '')
        .map(lineOf)
        .join('\n') ?? textOf(cells[0])
    // An option that is an object may have other keys, such as an explanation, which are then named as unused.
    const [list] = cells as [Cell]
    for (const item of this.listed && Array.isArray(list.peek) ? list.peek.filter(isObject) : []) {
      const keys = list.reads.keysOf(list, item)
      takeKey(keys, 'label', 'key')
      takeKey(keys, 'text', 'value')
    }
  }

  /** Whether a prompt lists the options. A passage that only mentions each of them does not. */
  areListedIn(prompt: string): boolean {
    const lines = prompt.split('\n').map((line) => line.trim())
    const isItem = ({ text }: Option) =>
      text.trim() === '' ||
      lines.includes(text.trim()) ||
      prompt
        .split(text)
        .slice(0, -1)
        .some((before) => BEFORE_ITEM.test(before.slice(-8)))
    return prompt.includes(this.text) || this.listed?.every(isItem) === true
  }

  /** Appends the options to a prompt, unless it lists them already. */
  addTo(prompt: string): string {
    return this.text.trim() === '' || this.areListedIn(prompt) ? prompt : `${prompt}\n\n${this.text}`
  }

  private pick(answer: string, counting: AnswerIndex): Option | undefined {
    const number = Number(answer)
    const option =
      counting === 'none'
        ? this.listed!.find(({ text }) => text.trim() !== '' && Number(text) === number)
        : this.listed![number - Number(counting === 'from_1')]
    return option?.text.trim() ? option : undefined
  }

  /** Whether an answer is a number that is not the label of an option. */
  private isNumbered(answer: string): boolean {
    return /^-?\d+(\.0+)?$/.test(answer) && this.listed?.some(({ label }) => label === answer) === false
  }

  /** Whether an answer is blank, a letter, a number or one of the options. Any other has nothing to do with them. */
  areAnsweredBy(key: Cell): boolean {
    const answer = answerIn(key)
    if (/^(\(?([a-z]|-?\d+(\.0+)?)([.):].*)?)?$/is.test(answer)) return true
    // Beside an answer that is a text, `answer1` and `answer2` are as likely to be other right answers.
    if (/^(ans|sol)/.test(plainName(this.cells[0]!.column)) && this.cells.length > 1) return false
    return this.listed?.some(({ text }) => text.trim().toLowerCase() === answer.toLowerCase()) === true
  }

  numberingOf(key: Cell): Numbering {
    const answer = answerIn(key)
    const first = this.cells.length > 1 ? /(?<!\d)[01]$/.exec(this.cells[0]!.path)?.[0] : undefined
    return {
      columns: this.cells.map(({ path }) => path),
      fitting: this.isNumbered(answer) ? AnswerIndex.options.filter((way) => this.pick(answer, way)) : undefined,
      named: AnswerIndex.options.find((way) => way === `from_${first}`),
    }
  }

  /** Returns the cell of the reply: the option that a number picks, or else the answer as it is written. */
  replyOf(key: Cell, counting: AnswerIndex): Cell {
    const answer = answerIn(key)
    const picks = this.isNumbered(answer) && counting !== 'none'
    const isLetter = /^[a-z]$/i.test(answer) && this.listed?.every(({ text }) => text.trim() !== answer)
    const option = picks
      ? this.pick(answer, counting)
      : this.listed?.find(({ label, text }) => label.toUpperCase() === answer.toUpperCase() && text.trim() !== '')
    if ((picks || isLetter) && !option)
      throw new RowProblem(`Its answer, ${quoted(answer)}, is not one of its options.`)
    return picks ? key.as('answer', option!.text) : key.as('answer')
  }
}
