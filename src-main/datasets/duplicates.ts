import type { DataRow } from '../contract/dataset'
import type { Place } from './cells'
import { FirstSeen } from './first-seen'
import { fingerprint } from './held-out'

/** Remembers where things were first seen, in a few bytes for each. */
export class Places {
  private readonly seen = new FirstSeen()
  /** Rows are counted on from file to file. */
  private readonly files: { file: string | undefined; after: number }[] = []
  private latest = 0

  /** Where `key` was before, if anywhere. */
  add(key: number, { row, file }: Place): Place | undefined {
    if (this.files.length === 0 || this.files.at(-1)!.file !== file) this.files.push({ file, after: this.latest })
    const number = this.files.at(-1)!.after + row
    this.latest = Math.max(this.latest, number)
    return this.placeOf(this.seen.add(key, number))
  }

  get(key: number): Place | undefined {
    return this.placeOf(this.seen.get(key))
  }

  private placeOf(number: number | undefined): Place | undefined {
    if (number === undefined) return undefined
    const { file, after } = this.files.findLast((each) => each.after < number)!
    return { row: number - after, ...(file !== undefined && { file }) }
  }
}

export const keyOf = (row: DataRow) => fingerprint([{ tokens: JSON.stringify(row) }])
