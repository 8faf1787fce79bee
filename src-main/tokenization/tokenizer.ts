/** llama.cpp's tokenizer, called directly: node-llama-cpp takes a second or two to start, and every run would wait for it. */
import { basename } from 'node:path'
import { WhetstoneError } from '../contract/errors'
import { llama, type Pointer } from '../tensor/ggml/llama-functions'
import { borrowLog } from '../tensor/ggml/llama-log'

export interface Tokenizer {
  /** Each is null unless it is a control token. */
  bos: number | null
  eos: number | null
  addsBos: boolean
  attributes(token: number): { control: boolean; unknown: boolean; rstrip: boolean }
  endsText(token: number): boolean
  /** Never gives a control token. */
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
  using _log = borrowLog((line, level) => level === 'error' && errors.push(line.trim()))
  const model = llama().loadModelAtOnce(path, { ...llama().modelDefaults(), vocab_only: true })
  if (model) return model
  throw cannotLoad(path, errors[0] ?? 'no reason was given')
}

/** Where the room is too small, `write` gives minus the room that it needs. */
function filled<Room>(make: (size: number) => Room, guess: number, write: (room: Room) => number): [Room, number] {
  const room = make(guess)
  const size = write(room)
  return size < 0 ? filled(make, -size, write) : [room, size]
}

export function openTokenizer(path: string): Tokenizer & Disposable {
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
  const ifControl = (token: number) => (token >= 0 && attributes(token).control ? token : null)
  const bos = ifControl(api.bos(vocabulary()))

  return {
    bos,
    eos: ifControl(api.eos(vocabulary())),
    addsBos: bos !== null && api.addsBos(vocabulary()),
    attributes,
    endsText: (token) => api.endsText(vocabulary(), token),
    tokenize(text) {
      const bytes = Buffer.from(text)
      const [room, count] = filled(
        (size) => new Int32Array(size),
        bytes.length + 1,
        (room) => api.tokenize(vocabulary(), bytes, bytes.length, room, room.length, false, false),
      )
      return Array.from(room.subarray(0, count))
    },
    detokenize(tokens) {
      const [room, bytes] = filled(
        (size) => Buffer.alloc(size),
        8 * tokens.length + 1,
        (room) => api.detokenize(vocabulary(), Int32Array.from(tokens), tokens.length, room, room.length, false, true),
      )
      return room.toString('utf8', 0, bytes)
    },
    [Symbol.dispose]() {
      if (pointer) api.freeModel(model)
      pointer = undefined
    },
  }
}
