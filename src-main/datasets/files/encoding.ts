/**
 * Detects a file's text encoding and decodes it. UTF-8 and UTF-16 can be recognised from the bytes. Windows-1252 is
 * only a guess, so it is used only for text that looks Western European, and the user is told.
 */
import { isAscii } from 'node:buffer'
import { WhetstoneError } from '../../contract/errors'
import { CHOOSE_FILE_HINT } from './formats'

const saveAsUtf8 = 'Save it as UTF-8. In a spreadsheet, that is Save As, then "CSV UTF-8".'

/** Common files that cannot be read as data, identified by their first bytes (as Latin-1) after any gunzip. */
const unsupportedFiles: [start: string, kind: string, hint: string][] = [
  ['PK\x03\x04', 'a ZIP archive', 'Unpack it first.'],
  [
    '\xd0\xcf\x11\xe0',
    'an older Office file, or one with a password',
    'Save it as XLSX or "CSV UTF-8", with no password.',
  ],
  ['\x1f\x8b', 'compressed twice', 'Unpack it first.'],
  ['\x28\xb5\x2f\xfd', 'compressed with Zstandard', 'Unpack it first.'],
  ['PAR1', 'a compressed Parquet file', 'Unpack it first.'],
  ['ARROW1', 'an Arrow file', 'Save it as Parquet or JSON Lines.'],
  ['%PDF-', 'a PDF document', 'Put its questions and answers in a CSV file.'],
  ['GGUF', 'a model', `Add it as a model. ${CHOOSE_FILE_HINT}`],
  ['version https://git-lfs', 'a Git LFS pointer without its data', 'Fetch the data with `git lfs pull`.'],
  ['\xff\xfe\0\0', 'UTF-32 text', saveAsUtf8],
  ['\0\0\xfe\xff', 'UTF-32 text', saveAsUtf8],
]

/** Returns the UTF-16 variant of a file, or undefined if it is ASCII-compatible. Throws for a binary file. */
function detectUtf16(name: string, bytes: Buffer): string | undefined {
  const start = bytes.toString('latin1', 0, 1024)
  const unsupported = unsupportedFiles.find(([signature]) => start.startsWith(signature))
  if (unsupported)
    throw new WhetstoneError(
      'unreadable_file',
      `${name} is ${unsupported[1]}, which Whetstone cannot read as data.`,
      unsupported[2],
    )
  // Without a byte-order mark, UTF-16 shows in the zero byte beside each Latin letter.
  if (/^(\xff\xfe|([^\0]\0){4})/.test(start)) return 'utf-16le'
  if (/^(\xfe\xff|(\0[^\0]){4})/.test(start)) return 'utf-16be'
  // Fixed-width exports pad their text with zero bytes, but unlike binary files have no other control codes.
  if (!start.includes('\0') || !/[^\0\t\n\r -\xff]|^\0/.test(start)) return undefined
  throw new WhetstoneError('unreadable_file', `${name} is not a text file.`, CHOOSE_FILE_HINT)
}

/**
 * Guesses whether non-ASCII bytes are Windows-1252. Western European accents stand alone among ASCII letters, while the
 * high bytes of Cyrillic, Greek and Asian encodings come in runs.
 */
function looksLikeWindows1252(bytes: Buffer): boolean {
  const text = bytes.toString('latin1')
  const count = (pattern: RegExp) => text.match(pattern)?.length ?? 0
  // Some Windows-1252 pairs, such as "ß“", are valid UTF-8 by chance. But chance seldom gives the UTF-8 of a Western
  // letter or punctuation mark, so a few of those are enough to show that the file is UTF-8.
  const asUtf8 = text.match(/[\xc2-\xdf][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2}/g) ?? []
  const high = count(/[\x80-\xff]/g)
  const isUtf8 =
    asUtf8.length > high - asUtf8.join('').length ||
    20 * asUtf8.filter((bytes) => /^[\xc2-\xc5\xe2\xef\xf0]/.test(bytes)).length >= high
  return !/[\x81\x8d\x8f\x90\x9d]/.test(text) && !isUtf8 && 3 * count(/[\x80-\xff](?=[\xa1-\xff]{2})/g) < high
}

function countLineEnds(text: string): number {
  let count = 0
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) count++
  return count
}

/** The encoding is decided from this many bytes, counted from the first chunk that is not pure ASCII. */
const DETECTION_BYTES = 2 ** 18

export async function* decode(
  name: string,
  pieces: AsyncIterable<Buffer>,
  onNote?: (note: string) => void,
): AsyncGenerator<string> {
  let decoder: InstanceType<typeof TextDecoder> | undefined
  let undecided: Buffer | undefined
  let [line, isFirst] = [1, true]

  /** Decodes one chunk, or flushes the decoder if `bytes` is undefined. The decoder drops a byte-order mark. */
  function next(bytes?: Buffer): string {
    try {
      const text = decoder ? decoder.decode(bytes, { stream: bytes !== undefined }) : (bytes?.toString('latin1') ?? '')
      line += countLineEnds(text)
      return text
    } catch {
      const { encoding } = decoder!
      // Find the line of the bad bytes. The chunk may start in the middle of a character, so errors in its first three
      // bytes are ignored.
      const lenient = new TextDecoder(encoding).decode(bytes).replace(/^\ufffd{1,3}/, '')
      line += countLineEnds(lenient.split('\ufffd', 1)[0]!)
      const message = `Line ${line} of ${name} is not valid ${encoding.toUpperCase()}: the file is in another encoding, or damaged.`
      throw new WhetstoneError('unreadable_file', message, saveAsUtf8)
    }
  }

  function decide(bytes: Buffer): string {
    const isWindows1252 = looksLikeWindows1252(bytes)
    if (isWindows1252)
      onNote?.(`${name} is not UTF-8, and is read as Windows-1252. If its accents look wrong, save it as UTF-8.`)
    decoder = new TextDecoder(isWindows1252 ? 'windows-1252' : 'utf-8', { fatal: true })
    undecided = undefined
    return next(bytes)
  }

  for await (const bytes of pieces) {
    const utf16 = isFirst && detectUtf16(name, bytes)
    if (utf16) decoder = new TextDecoder(utf16, { fatal: true })
    isFirst = false
    if (decoder || (!undecided && isAscii(bytes))) yield next(bytes)
    else if (!undecided) undecided = bytes
    else if ((undecided = Buffer.concat([undecided, bytes])).length > DETECTION_BYTES) yield decide(undecided)
  }
  if (undecided) yield decide(undecided)
  yield next()
}
