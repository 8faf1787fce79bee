/** Describes the columns of a file's first rows by their values, whatever they are called. */
import type { Cells } from '../files/format'
import { isBlank } from '../shapes/cell'
import { areLabels, couldBeLabel, countIn, countWords, isNamedLikeClass, isNumeral } from '../task/answers'

const DATE = /^\d{1,4}([-/.])\d\d?\1\d|^\d\d?:\d\d|^(\d\d? \p{L}{3,9}\.?|\p{L}{3,9}\.? \d\d?,) \d{4}/u
/** A code such as T-1042, an address, or the name of a file. */
const CODE = /^[!-~]*[\d@/][!-~]*$|^\S+\.[a-z]{3,4}$/
/** Only so much of a text is searched for words. */
const COUNTED_CHARACTERS = 200

export class Profile {
  /** The values that are not blank, trimmed. */
  readonly values: string[] = []
  readonly counts = new Map<string, number>()
  isNested = false

  constructor(
    readonly name: string,
    sample: Cells[],
  ) {
    for (const cells of sample) {
      const { value, fault } = cells.find(({ column }) => column === name) ?? {}
      if (fault || isBlank(value)) continue
      if (typeof value === 'object') this.isNested = true
      else countIn(this.counts, this.values[this.values.push(String(value).trim()) - 1]!)
    }
  }

  private share(test: (value: string) => boolean): number {
    return this.values.filter(test).length / this.values.length
  }

  private mean(measure: (value: string) => number): number {
    return this.values.reduce((sum, value) => sum + measure(value), 0) / this.values.length
  }

  get characters(): number {
    return this.mean(({ length }) => length)
  }

  get words(): number {
    return this.mean((value) => countWords(value.slice(0, COUNTED_CHARACTERS)))
  }

  get isNumeric(): boolean {
    return this.share(isNumeral) === 1
  }

  /** Whether it holds words that people wrote, and not numbers, dates or codes. */
  get isWritten(): boolean {
    const isDate = (value: string) => value.length <= 35 && DATE.test(value)
    const isCode = (value: string) => value.length <= COUNTED_CHARACTERS && CODE.test(value)
    return this.share((value) => /\p{L}/u.test(value) && !isDate(value) && !isCode(value)) >= 0.5
  }

  /** Whether each value could be a label, however seldom it is repeated. */
  get isBrief(): boolean {
    return this.share(couldBeLabel) >= 0.99 && this.share((value) => DATE.test(value)) < 0.5
  }

  /** Whether its values repeat as labels do. `isLikely` allows more of them to be rare. */
  repeats(isLikely = false): boolean {
    return this.isBrief && areLabels(this.counts, isLikely)
  }

  /** Whether its name says that it holds labels, as `label`, `Category` and `intent_name` do. */
  get isNamedLabel(): boolean {
    return isNamedLikeClass(this.name)
  }
}

/** Whether each value of one column always goes with the same value of the other, as a label's number and name do. */
export function correspond(one: Profile, other: Profile): boolean {
  if (one.values.length !== other.values.length || one.counts.size !== other.counts.size) return false
  return new Set(one.values.map((value, row) => `${value}\n${other.values[row]}`)).size === one.counts.size
}
