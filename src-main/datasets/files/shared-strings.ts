import { randomUUID } from 'node:crypto'
import { closeSync, openSync, readSync, unlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

const HELD_CHARACTERS = 2_000_000
const BUFFERED_CHARACTERS = 2 ** 16

/**
 * A workbook's table of texts, which its cells refer to by number. The first texts stay in memory. The rest go to a
 * temporary file, so that a long sheet takes little more memory than a short one.
 */
export class SharedStrings implements Disposable {
  private readonly held: string[] = []
  private heldCharacters = 0
  /** Where each text in the file starts, in UTF-16 units, and then where the last ends. */
  private readonly starts = [0]
  private file: number | undefined
  private buffered = ''

  add(text: string): void {
    if (this.heldCharacters < HELD_CHARACTERS) {
      this.heldCharacters += text.length + 1
      return void this.held.push(text)
    }
    this.starts.push(this.starts.at(-1)! + text.length)
    if ((this.buffered += text).length >= BUFFERED_CHARACTERS) this.flush()
  }

  at(index: number): string | undefined {
    if (index < this.held.length) return this.held[index]
    const [start, end] = [this.starts[index - this.held.length], this.starts[index - this.held.length + 1]]
    if (start === undefined || end === undefined) return undefined
    const bytes = Buffer.allocUnsafe(2 * (end - start))
    readSync(this.flush(), bytes, 0, bytes.length, 2 * start)
    return bytes.toString('utf16le')
  }

  /** Returns the file, with every text written to it. */
  private flush(): number {
    if (this.file === undefined) {
      const path = join(tmpdir(), `whetstone-${randomUUID()}`)
      this.file = openSync(path, 'wx+', 0o600)
      // The file lasts while it is open, so nothing is left behind however the process ends.
      unlinkSync(path)
    }
    if (this.buffered !== '') writeFileSync(this.file, this.buffered, 'utf16le')
    this.buffered = ''
    return this.file
  }

  [Symbol.dispose](): void {
    if (this.file !== undefined) closeSync(this.file)
  }
}
