/** Turns the bytes of a user's file into text. jschardet names the encoding. */
import { isAscii } from 'node:buffer'
import { WhetstoneError } from '../contract/errors'

export const SAVE_AS_UTF8 = 'Save it as UTF-8. In a spreadsheet, that is Save As, then "CSV UTF-8".'

/** With more legacy encodings to choose from, the detector takes short Western text for one of the others. */
const ENCODINGS = ['utf-8', 'utf-8-sig', 'utf-16', 'utf-16-le', 'utf-16-be', 'utf-32', 'windows-1252']
/** The standard labels for the detector's names, and for the byte-order marks of UTF-16. */
const LABELS: Record<string, string> = {
  'utf-8-sig': 'utf-8',
  'utf-16-le': 'utf-16le',
  'utf-16-be': 'utf-16be',
  fffe: 'utf-16le',
  feff: 'utf-16be',
}
/** The detector sees at least this many bytes, counted from the first chunk that is not plain ASCII. */
const SAMPLE_BYTES = 2 ** 18

/** Decodes the next chunk, or the last bytes when given none. It drops a byte-order mark. */
type Decoder = (bytes?: Buffer) => string

async function decoderFor(sample: Buffer, onEncoding?: (encoding: string) => void): Promise<Decoder> {
  const { chardet } = await import('jschardet')
  const options = { includeEncodings: ENCODINGS, noMatchEncoding: 'utf-8', maxBytes: sample.length }
  const detected = (chardet.detect(sample, options).encoding ?? 'utf-8').toLowerCase()
  const encoding = LABELS[detected] ?? detected
  onEncoding?.(encoding)
  if (/^utf-(8|16)/.test(encoding)) {
    // Unlike iconv-lite, this refuses bytes that are not valid.
    const strict = new TextDecoder(LABELS[sample.toString('hex', 0, 2)] ?? encoding, { fatal: true })
    return (bytes) => strict.decode(bytes, { stream: bytes !== undefined })
  }
  const decoder = (await import('iconv-lite')).default.getDecoder(encoding)
  return (bytes) => (bytes ? decoder.write(bytes) : (decoder.end() ?? ''))
}

const countLineEnds = (text: string) => text.split('\n').length - 1

/** Decodes the file `name` as a stream. `onEncoding` is not called for plain ASCII, which needs no decoding. */
export async function* decodeChunks(
  name: string,
  chunks: AsyncIterable<Buffer> | Iterable<Buffer>,
  onEncoding?: (encoding: string) => void,
): AsyncGenerator<string> {
  let [line, sample] = [1, Buffer.alloc(0)]
  let decoder: Decoder | undefined
  let isUtf16 = false

  async function decode(bytes?: Buffer): Promise<string> {
    if (bytes)
      decoder ??= await decoderFor(bytes, (encoding) => {
        isUtf16 = encoding.startsWith('utf-16')
        onEncoding?.(encoding)
      })
    try {
      return decoder?.(bytes) ?? ''
    } catch {
      if (isUtf16)
        throw new WhetstoneError('unreadable_file', `${name} is UTF-16 that is cut off or damaged.`, SAVE_AS_UTF8)
      // The chunk may start in the middle of a character, so errors in its first three bytes are ignored.
      line += countLineEnds(/^\ufffd{0,3}[^\ufffd]*/.exec(bytes?.toString() ?? '')![0])
      const message = `Line ${line} of ${name} is not valid UTF-8: the file is in another encoding, or damaged.`
      throw new WhetstoneError('unreadable_file', message, SAVE_AS_UTF8)
    }
  }

  for await (const bytes of chunks) {
    const isPlain = !decoder && sample.length === 0 && isAscii(bytes) && !bytes.includes(0)
    if (!isPlain && !decoder && (sample = Buffer.concat([sample, bytes])).length <= SAMPLE_BYTES) continue
    const text = isPlain ? bytes.toString('latin1') : await decode(decoder ? bytes : sample)
    line += countLineEnds(text)
    yield text
  }
  const last = !decoder && sample.length > 0 ? await decode(sample) : ''
  line += countLineEnds(last)
  yield last + (await decode())
}

export async function decodeText(name: string, bytes: Buffer): Promise<string> {
  let text = ''
  for await (const chunk of decodeChunks(name, [bytes])) text += chunk
  return text
}
