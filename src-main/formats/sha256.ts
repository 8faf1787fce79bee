import { createHash } from 'node:crypto'
import { createReadStream } from 'node:fs'

export const sha256OfText = (text: string) => createHash('sha256').update(text).digest('hex')
export const sha256OfJson = (value: unknown) => sha256OfText(JSON.stringify(value))

/** The SHA-256 of a file, in hexadecimal. `onProgress` gets the bytes read so far. */
export async function sha256OfFile(
  path: string,
  { signal, onProgress }: { signal?: AbortSignal; onProgress?: (bytes: number) => void } = {},
): Promise<string> {
  const hash = createHash('sha256')
  const file = createReadStream(path, { signal, highWaterMark: 2 ** 22 })
  for await (const piece of file) {
    hash.update(piece as Buffer)
    onProgress?.(file.bytesRead)
  }
  return hash.digest('hex')
}
