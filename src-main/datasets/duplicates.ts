import type { DataRow } from '../contract/dataset'
import { identityText } from '../contract/picture'
import type { Place } from './cells'
import { FirstSeen } from './first-seen'
import { fingerprint } from './held-out'

/** Records the place where each fingerprint was first seen, in a few bytes for each. */
export class SeenRows {
  private readonly seen = new FirstSeen()
  /** A place is stored as one row number that runs on across files. This list has the offset of each file. */
  private readonly files: { file: string | undefined; offset: number }[] = []
  private lastNumber = 0

  /** Returns the place where `key` was first seen. If `key` is new, records this place and returns undefined. */
  add(key: number, { row, line, file }: Place): Place | undefined {
    if (this.files.length === 0 || this.files.at(-1)!.file !== file) this.files.push({ file, offset: this.lastNumber })
    const number = this.files.at(-1)!.offset + row
    this.lastNumber = Math.max(this.lastNumber, number)
    return this.seen.add(key, number, line) === undefined ? undefined : this.get(key)
  }

  get(key: number): Place | undefined {
    const [number, line] = [this.seen.get(key), this.seen.detailOf(key)]
    if (number === undefined) return undefined
    const { file, offset } = this.files.findLast((each) => each.offset < number)!
    return { row: number - offset, ...(line > 0 && { line }), ...(file !== undefined && { file }) }
  }
}

export const rowFingerprint = (row: DataRow) => fingerprint([{ tokens: identityText(row) }])
