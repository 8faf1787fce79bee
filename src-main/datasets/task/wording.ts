import { describeRow } from '../../contract/dataset'
import { quoted } from '../../formats/row-problem'
import type { Place } from '../cells'

const LISTED = 5

export const counted = (count: number, noun: string) => `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`

/** Names a row in the middle of a sentence. */
export const rowAt = (place: Place) => describeRow(place).replace('R', 'r')

/** Quotes the first few of `labels`. */
export function someOf(labels: string[]): string {
  const more = labels.length > LISTED ? ` and ${labels.length - LISTED} more` : ''
  return labels.slice(0, LISTED).map(quoted).join(', ') + more
}

/** Counts the rows that have some fault, and keeps the place of the first for a warning to name. */
export class RowCount {
  rows = 0
  first: Place | undefined

  add(place: Place): void {
    this.rows++
    this.first ??= place
  }
}
