/** A file as a stream of text. An encoding is used only when the bytes prove it, since a guess would garble words. */
import { createReadStream } from 'node:fs'
import { stat } from 'node:fs/promises'
import { basename, extname } from 'node:path'
import { WhetstoneError } from '../../contract/errors'

export interface TextFile {
  name: string
  /** In lower case, with its dot. */
  extension: string
  /** The start of the text, for telling its format and layout. */
  head: string
  chunks(): AsyncIterable<string>
}

export interface ReadOptions {
  signal?: AbortSignal
  onBytes?: (done: number, total: number) => void
}

const chunkBytes = 256 * 1024
const saveAsUtf8 = 'Save it as UTF-8. In a spreadsheet, that is Save As, then "CSV UTF-8".'

/** Files that people bring and that are not text, by their first bytes read as Latin-1. */
const signatures: [start: string, kind: string, hint: string][] = [
  ['PK\x03\x04', 'a spreadsheet, a document or a ZIP archive', 'Unpack it, or save the sheet as "CSV UTF-8".'],
  ['\xd0\xcf\x11\xe0', 'a spreadsheet or a document', 'Save the sheet as "CSV UTF-8".'],
  ['\x1f\x8b', 'compressed with gzip', 'Unpack it first.'],
  ['PAR1', 'a Parquet file', 'Convert it to JSON Lines or CSV.'],
  ['%PDF-', 'a PDF document', 'Put its questions and answers in a CSV file.'],
  ['GGUF', 'a model', 'Add it as a model, and choose a CSV, JSON or JSON Lines file as the data.'],
  ['version https://git-lfs', 'a Git LFS pointer without its data', 'Fetch the data with `git lfs pull`.'],
  ['\xff\xfe\0\0', 'UTF-32 text', saveAsUtf8],
  ['\0\0\xfe\xff', 'UTF-32 text', saveAsUtf8],
]

function encodingOf(name: string, bytes: Buffer): string {
  const start = bytes.toString('latin1', 0, 1024)
  const foreign = signatures.find(([signature]) => start.startsWith(signature))
  if (foreign) {
    const message = `${name} is ${foreign[1]}, which Whetstone cannot read as data.`
    throw new WhetstoneError('unreadable_file', message, foreign[2])
  }
  // Without a byte-order mark, UTF-16 shows in the zero byte beside each Latin letter.
  if (/^(\xff\xfe|([^\0]\0){4})/.test(start)) return 'utf-16le'
  if (/^(\xfe\xff|(\0[^\0]){4})/.test(start)) return 'utf-16be'
  if (!start.includes('\0')) return 'utf-8'
  throw new WhetstoneError('unreadable_file', `${name} is not a text file.`, 'Choose a CSV, JSON or JSON Lines file.')
}

function countLineEnds(text: string): number {
  let count = 0
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) count++
  return count
}

async function* decode(path: string, name: string, size: number, options: ReadOptions): AsyncGenerator<string> {
  const stream = createReadStream(path, { highWaterMark: chunkBytes })
  let decoder: InstanceType<typeof TextDecoder> | undefined
  let line = 1

  /** Without bytes, it ends the text. The decoder drops a byte-order mark. */
  function next(bytes?: Buffer): string {
    try {
      const text = decoder?.decode(bytes, { stream: bytes !== undefined }) ?? ''
      line += countLineEnds(text)
      return text
    } catch {
      const encoding = decoder!.encoding
      // The chunk may open in the middle of a character, so its first bytes prove nothing.
      const lenient = new TextDecoder(encoding).decode(bytes).replace(/^\ufffd{1,3}/, '')
      line += countLineEnds(lenient.split('\ufffd', 1)[0]!)
      const message = `Line ${line} of ${name} is not valid ${encoding.toUpperCase()}: the file is in another encoding, or damaged.`
      throw new WhetstoneError('unreadable_file', message, saveAsUtf8)
    }
  }

  for await (const bytes of stream as AsyncIterable<Buffer>) {
    options.signal?.throwIfAborted()
    decoder ??= new TextDecoder(encodingOf(name, bytes), { fatal: true })
    yield next(bytes)
    options.onBytes?.(stream.bytesRead, size)
  }
  yield next()
}

export async function openTextFile(path: string, options: ReadOptions = {}): Promise<TextFile> {
  const name = basename(path)
  const status = await stat(path)
  // A pipe could not be read twice, and a device might never end.
  if (!status.isFile()) {
    const message = `${path} is ${status.isDirectory() ? 'a folder' : 'not an ordinary file'}.`
    throw new WhetstoneError('unreadable_file', message, 'Choose a CSV, JSON or JSON Lines file.')
  }

  for await (const head of decode(path, name, status.size, { signal: options.signal })) {
    if (head.trim() === '') continue
    const extension = extname(path).toLowerCase()
    return { name, extension, head, chunks: () => decode(path, name, status.size, options) }
  }
  throw new WhetstoneError('empty_file', `${name} is empty.`, 'Check that it was saved, or choose another file.')
}
