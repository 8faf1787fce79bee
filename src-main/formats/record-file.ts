/** Files of Whetstone's own with one JSON value in each line, which are written and read in bounded memory. */
import { closeSync, createReadStream, openSync, writeFileSync } from 'node:fs'

const BUFFERED_CHARACTERS = 1 << 16

export class RecordWriter<Value> implements Disposable {
  private readonly file: number
  private buffered = ''

  constructor(path: string) {
    this.file = openSync(path, 'w')
  }

  write(value: Value): void {
    this.buffered += `${JSON.stringify(value)}\n`
    if (this.buffered.length >= BUFFERED_CHARACTERS) this.flush()
  }

  /** Call this after the last value. Closing the file does not, since it also happens after a failure. */
  flush(): void {
    writeFileSync(this.file, this.buffered)
    this.buffered = ''
  }

  [Symbol.dispose](): void {
    closeSync(this.file)
  }
}

/** Yields the value of each line. Node's readline would also break a line at U+2028, which JSON leaves unescaped. */
export async function* readRecords(path: string): AsyncGenerator<unknown> {
  let start = ''
  for await (const chunk of createReadStream(path, 'utf8') as AsyncIterable<string>) {
    const lines = chunk.split('\n')
    lines[0] = start + lines[0]!
    start = lines.pop()!
    for (const line of lines) yield JSON.parse(line)
  }
  if (start !== '') yield JSON.parse(start)
}
