import type { DataRow, Message } from '../../contract/dataset'
import { isObject, type Json } from '../../formats/json'
import { textIn } from '../columns'
import { isBlank } from '../shapes/cell'
import { flagIn } from '../shapes/messages'
import { listedOptions } from '../shapes/options'
import { holdsMedia } from './names'

/** The most distinct values that are kept of a column, and the length of the longest. */
const KEPT = { values: 12, characters: 40 }
/** A column's first values are searched for in their rows. Searching for all of them would slow a large file down. */
const SEARCHED_VALUES = 1000

function textsOf(row: DataRow, role: Message['role']): string[] {
  if ('text' in row) return [row.text]
  if ('task' in row && role === 'assistant') return [row.task.answer ?? '']
  const messages =
    'task' in row
      ? row.task.prompt
      : 'messages' in row
        ? row.messages
        : [...row.prompt, ...('label' in row ? row.completion : row.chosen)]
  return messages.flatMap((message) => (message.role === role ? message.content : []))
}

/** Whether a value, or a field of one, is a no or a zero. */
const saysNo = (value: Json): boolean =>
  typeof value === 'object' && value !== null
    ? (isObject(value) ? [value.train ?? value.weight ?? null] : value).some(saysNo)
    : flagIn(value) === false

/** What has been seen of the values of one unused column or key. */
export class Evidence {
  /** Its distinct values, unless `isFreeForm`. */
  readonly values = new Set<string>()
  /** Whether it has too many values to list, or a long one. */
  isFreeForm = false
  isNumeric = true
  /** Its first values, if they are numbers. */
  readonly numbers: number[] = []
  isNested = false
  hasMedia = false
  hasNo = false
  /** Whether a value says something that its row's replies do not, and something that its prompts do not. */
  isNewToReply = false
  isNewToPrompt = false
  count = 0

  constructor(
    readonly path: string,
    /** Whether a `map` could name it. */
    readonly isColumn: boolean,
  ) {}

  add(value: Json, row: DataRow): void {
    if (isBlank(value)) return
    this.hasMedia ||= holdsMedia(this.path, value)
    this.hasNo ||= saysNo(value)
    if (++this.count > SEARCHED_VALUES && this.isFreeForm) return

    const text = textIn(value).trim()
    this.isNested ||= typeof value === 'object'
    this.isNumeric &&= Number.isFinite(Number(text))
    if (text.length > KEPT.characters || (this.values.size === KEPT.values && !this.values.has(text)))
      this.isFreeForm = true
    else this.values.add(text)
    if (this.count > SEARCHED_VALUES) return
    if (this.isNumeric) this.numbers.push(Number(text))

    const isIn = (role: Message['role']) => {
      const [texts, parts] = [textsOf(row, role), listedOptions(value)?.map(({ text }) => text) ?? [text]]
      return parts.every((part) => texts.some((each) => each.includes(part)))
    }
    this.isNewToReply ||= !isIn('assistant')
    this.isNewToPrompt ||= !isIn('user')
  }
}
