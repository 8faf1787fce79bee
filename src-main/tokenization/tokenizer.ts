/**
 * Calls llama.cpp's tokenizer through FFI. node-llama-cpp takes a second or two to start, and every run would have to
 * wait for it.
 */
import { basename } from 'node:path'
import { WhetstoneError } from '../contract/errors'
import { llama, type Pointer } from '../tensor/ggml/llama-functions'
import { captureLog } from '../tensor/ggml/llama-log'

export interface Tokenizer {
  /** The BOS and EOS ids. Each is null if the model has none, or if it is not a control token. */
  bos: number | null
  eos: number | null
  addsBos: boolean
  attributes(token: number): { control: boolean; unknown: boolean; rstrip: boolean }
  /** Whether llama.cpp takes this token as the end of generation. */
  endsText(token: number): boolean
  /** Tokenizes plain text. The text of a control token is not parsed as that token. */
  tokenize(text: string): number[]
  /** Control tokens are spelled out. */
  detokenize(tokens: number[]): string
}

/** Bits of `llama_token_attr`. */
const [UNKNOWN, CONTROL, RSTRIP] = [1, 8, 256]

export function cannotLoad(path: string, reason: string): WhetstoneError {
  const hint = 'Download or convert the model again, or choose another.'
  return new WhetstoneError('bad_model', `llama.cpp could not load ${basename(path)}: ${reason}`, hint)
}

function loadWithoutWeights(path: string): Pointer {
  const errors: string[] = []
  using _log = captureLog((line, level) => level === 'error' && errors.push(line.trim()))
  const model = llama().loadModelSync(path, { ...llama().modelDefaults(), vocab_only: true })
  if (model) return model
  throw cannotLoad(path, errors[0] ?? 'no reason was given')
}

/**
 * Calls `write` with a buffer of the guessed size, and returns the buffer and the size used. If the buffer is too
 * small, llama.cpp returns minus the size that it needs, and the call is repeated.
 */
function fillBuffer<Output>(
  make: (size: number) => Output,
  guess: number,
  write: (buffer: Output) => number,
): [Output, number] {
  const buffer = make(guess)
  const size = write(buffer)
  return size < 0 ? fillBuffer(make, -size, write) : [buffer, size]
}

export interface NativeTokenizer extends Tokenizer, Disposable {
  /**
   * Tokenizes a whole prompt as llama-server does: control tokens are parsed, and BOS is added if the model has one.
   */
  tokenizePrompt(text: string): number[]
}

export function openTokenizer(path: string): NativeTokenizer {
  const api = llama()
  const model = loadWithoutWeights(path)
  let pointer: Pointer | undefined = api.vocabulary(model)
  function vocabulary(): Pointer {
    if (!pointer) throw new Error('The tokenizer is closed.')
    return pointer
  }
  function attributes(token: number) {
    const bits = api.attributes(vocabulary(), token)
    return { control: (bits & CONTROL) !== 0, unknown: (bits & UNKNOWN) !== 0, rstrip: (bits & RSTRIP) !== 0 }
  }
  function tokenize(text: string, special: boolean): number[] {
    const bytes = Buffer.from(text)
    const [buffer, count] = fillBuffer(
      (size) => new Int32Array(size),
      bytes.length + 1,
      (buffer) => api.tokenize(vocabulary(), bytes, bytes.length, buffer, buffer.length, special, special),
    )
    return Array.from(buffer.subarray(0, count))
  }
  const ifControl = (token: number) => (token >= 0 && attributes(token).control ? token : null)
  const bos = ifControl(api.bos(vocabulary()))

  return {
    bos,
    eos: ifControl(api.eos(vocabulary())),
    addsBos: bos !== null && api.addsBos(vocabulary()),
    attributes,
    endsText: (token) => api.endsText(vocabulary(), token),
    tokenize: (text) => tokenize(text, false),
    tokenizePrompt: (text) => tokenize(text, true),
    detokenize(tokens) {
      const [buffer, bytes] = fillBuffer(
        (size) => Buffer.alloc(size),
        8 * tokens.length + 1,
        (buffer) =>
          api.detokenize(vocabulary(), Int32Array.from(tokens), tokens.length, buffer, buffer.length, false, true),
      )
      return buffer.toString('utf8', 0, bytes)
    },
    [Symbol.dispose]() {
      if (pointer) api.freeModel(model)
      pointer = undefined
    },
  }
}
