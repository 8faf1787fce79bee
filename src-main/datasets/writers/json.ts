/** Writes rows as JSON objects, one on each line. A number keeps the digits that it was read with. */
import { createWriteStream } from 'node:fs'
import { pipeline } from 'node:stream/promises'
import { asKeys, digitsOf, inPieces, Spelt, type TableValue, type TableWriter, textOfValue, truthOf } from './table'

function jsonOf(value: Exclude<TableValue, undefined>): string {
  if (value === null) return 'null'
  if (typeof value === 'object' && !(value instanceof Spelt)) return textOfValue(value)
  return digitsOf(value) ?? JSON.stringify(truthOf(value) ?? textOfValue(value))
}

const writerOf = (layout: (objects: AsyncIterable<string>) => AsyncIterable<string>): TableWriter => ({
  async write(path, columns, rows) {
    const { keys, notes } = asKeys(columns)
    const quoted = keys.map((key) => JSON.stringify(key))
    async function* objects() {
      for await (const row of rows)
        yield `{${quoted.flatMap((key, at) => (row[at] === undefined ? [] : `${key}:${jsonOf(row[at])}`)).join(',')}}`
    }
    await pipeline(inPieces(layout(objects())), createWriteStream(path))
    return notes
  },
})

export const linesWriter = writerOf(async function* (objects) {
  for await (const object of objects) yield `${object}\n`
})

export const listWriter = writerOf(async function* (objects) {
  let separator = ''
  yield '['
  for await (const object of objects) {
    yield `${separator}\n${object}`
    separator = ','
  }
  yield '\n]\n'
})
