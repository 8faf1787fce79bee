import { appendFileSync, mkdirSync } from 'node:fs'
import { readFile, truncate } from 'node:fs/promises'
import { dirname } from 'node:path'
import type { z } from 'zod'

/** Reads the lines of a file up to the first that is cut off or damaged, and deletes that line and the rest. */
async function readIntact<Item>(path: string, schema: z.ZodType<Item>): Promise<Item[]> {
  const bytes = await readFile(path).catch((error: NodeJS.ErrnoException) => {
    if (error.code === 'ENOENT') return Buffer.alloc(0)
    throw error
  })
  const items: Item[] = []
  let start = 0
  try {
    for (let end; (end = bytes.indexOf('\n', start)) >= 0; start = end + 1)
      items.push(schema.parse(JSON.parse(bytes.toString('utf8', start, end))))
  } catch {
    // The items from here on are made again.
  }
  if (start < bytes.length) await truncate(path, start)
  return items
}

export interface ResumableList<Item> {
  /** The JSON Lines file that keeps the items. Without one, nothing is kept. */
  path: string | undefined
  schema: z.ZodType<Item>
  length: number
  /** Makes the items from the index `first` on, in order. It is not called when all of them have been kept. */
  make: (first: number) => AsyncIterable<Item>
  onProgress: (done: number) => void
}

/** Builds a list whose items are slow to make. Each is kept as it is made, so an interruption wastes none. */
export async function buildList<Item>({ path, schema, length, make, onProgress }: ResumableList<Item>) {
  const items = path === undefined ? [] : await readIntact(path, schema)
  if (items.length >= length) return items.slice(0, length)
  if (path !== undefined) mkdirSync(dirname(path), { recursive: true })
  onProgress(items.length)
  for await (const item of make(items.length)) {
    if (path !== undefined) appendFileSync(path, `${JSON.stringify(item)}\n`)
    onProgress(items.push(item))
  }
  if (items.length !== length) throw new Error(`${items.length} items were made in place of ${length}.`)
  return items
}
