/** Parses the start of a GGUF file: its metadata and its table of tensors. Nothing in it is trusted. */
import { WhetstoneError } from '../contract/errors'
import { cutOff, damaged } from './files'
import { blockSize, byteSize, isKnownType } from './ggml-types'
import { alignUp, codecs, DEFAULT_ALIGNMENT, type GgufValue, MAGIC, valueTypes } from './gguf-values'

/** These limits are far above any real model, whose largest arrays have half a million items, in a 20 MB header. */
export const limits = {
  headerBytes: 2 ** 28,
  keys: 2 ** 16,
  tensors: 2 ** 16,
  arrayItems: 2 ** 22,
  stringBytes: 2 ** 26,
  dimensions: 4,
}

/** Ollama's first gpt-oss files gave a retired type's number to MXFP4 in a layout of their own. */
const OLLAMAS_FIRST_MXFP4 = 4

export interface GgufTensor {
  name: string
  type: number
  /** In ggml's order: the fastest-changing dimension comes first. */
  shape: number[]
  /** From the start of the file. */
  offset: number
  bytes: number
}

/** A metadata value, left encoded until it is asked for: a vocabulary is several times larger as JavaScript strings. */
export interface Entry {
  type: GgufValue['type']
  /** The length of an array, or null for a single value. */
  count: number | null
  encoded: Buffer
}

export interface Header {
  entries: Map<string, Entry>
  tensors: Map<string, GgufTensor>
}

/** Thrown when the header goes on past the bytes that were read so far. */
export class NeedsMoreBytes extends Error {}

export function decodeEntry({ type, count, encoded }: Entry): GgufValue {
  let at = 0
  const next = () => {
    const start = at
    if (type === 'string') {
      at += 8 + codecs.u64.read(encoded, start)
      return encoded.toString('utf8', start + 8, at)
    }
    at += codecs[type].bytes
    const value = codecs[type].read(encoded, start)
    return type === 'bool' ? value !== 0 : value
  }
  return { type, value: count === null ? next() : Array.from({ length: count }, next) } as GgufValue
}

class Parser {
  private at = 0

  constructor(
    private readonly path: string,
    private readonly start: Buffer,
    private readonly fileBytes: number,
  ) {}

  parse(): Header {
    this.signature()
    const tensorCount = this.count('tensors', limits.tensors)
    const keyCount = this.count('metadata keys', limits.keys)

    const entries = new Map<string, Entry>()
    for (let index = 0; index < keyCount; index++) {
      const key = this.string()
      if (entries.has(key)) throw this.damaged(`the key "${key}" appears twice`)
      entries.set(key, this.entry())
    }
    const tensors = new Map<string, GgufTensor>()
    for (let index = 0; index < tensorCount; index++) {
      const tensor = this.tensor()
      if (tensors.has(tensor.name)) throw this.damaged(`the tensor "${tensor.name}" appears twice`)
      tensors.set(tensor.name, tensor)
    }
    this.place(tensors, entries.get('general.alignment'))
    return { entries, tensors }
  }

  private signature(): void {
    if (!MAGIC.startsWith(this.start.toString('latin1', 0, MAGIC.length))) throw foreignFile(this.path, this.start)
    this.skip(MAGIC.length)
    const version = this.number('u32')
    if (version === 2 || version === 3) return
    const kind = version > 0 && version % 2 ** 16 === 0 ? 'a big-endian GGUF file' : `GGUF version ${version}`
    throw new WhetstoneError(
      'unsupported_model',
      `${this.path} is ${kind}. Whetstone reads little-endian GGUF, versions 2 and 3.`,
      'Get another GGUF file of this model, or add its Hugging Face repository.',
    )
  }

  private entry(): Entry {
    let type = this.valueType()
    let count = null
    if (type === 'array') {
      type = this.valueType()
      if (type === 'array') throw this.damaged('its metadata has nested arrays, which llama.cpp does not read')
      count = this.count('items in one array', limits.arrayItems)
    }
    const from = this.at
    if (type === 'string') for (let index = 0; index < (count ?? 1); index++) this.skipString()
    else this.skip(codecs[type].bytes * (count ?? 1))
    // A copy, so that the oversized buffer that was read can be freed.
    return { type, count, encoded: Buffer.from(this.start.subarray(from, this.at)) }
  }

  private tensor(): GgufTensor {
    const name = this.string()
    const dimensions = this.number('u32')
    if (dimensions > limits.dimensions) throw this.damaged(`the tensor "${name}" has ${dimensions} dimensions`)
    const shape = Array.from({ length: dimensions }, () => this.number('u64'))
    const type = this.number('u32')
    const offset = this.number('u64')
    if (!isKnownType(type)) {
      throw new WhetstoneError(
        'unsupported_model',
        `${this.path} stores "${name}" in a quantization that Whetstone does not know (type ${type}).`,
        type === OLLAMAS_FIRST_MXFP4
          ? "If it is Ollama's gpt-oss, pull it again, or add a GGUF file of it from the hub."
          : 'Use another quantization of this model, such as Q4_K_M.',
      )
    }
    if ((shape[0] ?? 1) % blockSize(type) !== 0) throw this.damaged(`the rows of "${name}" are not whole blocks`)
    const bytes = byteSize(type, shape)
    if (![...shape, bytes].every(Number.isSafeInteger)) throw this.damaged(`"${name}" has an impossible size`)
    return { name, type, shape, offset, bytes }
  }

  /** Checks that the tensors follow one another, as llama.cpp requires, and makes their offsets absolute. */
  private place(tensors: Map<string, GgufTensor>, alignmentEntry: Entry | undefined): void {
    const alignment = alignmentEntry ? decodeEntry(alignmentEntry).value : DEFAULT_ALIGNMENT
    if (typeof alignment !== 'number' || alignment < 1 || !Number.isInteger(Math.log2(alignment))) {
      throw this.damaged('its alignment is not a power of two')
    }
    const dataStart = alignUp(this.at, alignment)
    let end = this.at
    for (const tensor of tensors.values()) {
      tensor.offset += dataStart
      if (tensor.offset !== alignUp(end, alignment)) throw this.damaged(`the tensor "${tensor.name}" is out of place`)
      end = tensor.offset + tensor.bytes
    }
    if (end > this.fileBytes) throw cutOff(this.path, this.fileBytes, end)
  }

  private valueType() {
    const id = this.number('u32')
    const type = valueTypes[id]
    if (!type) throw this.damaged(`its metadata has a value of unknown type ${id}`)
    return type
  }

  private string(): string {
    return this.start.toString('utf8', this.skipString(), this.at)
  }

  private skipString(): number {
    return this.skip(this.count('bytes in one string', limits.stringBytes))
  }

  private count(what: string, limit: number): number {
    const count = this.number('u64')
    if (count > limit) throw this.tooLarge(count, what, limit)
    return count
  }

  private number(type: 'u32' | 'u64'): number {
    return codecs[type].read(this.start, this.skip(codecs[type].bytes))
  }

  /** Moves past `bytes`, and returns where they start. */
  private skip(bytes: number): number {
    const from = this.at
    this.at += bytes
    if (this.at > this.fileBytes) throw cutOff(this.path, this.fileBytes)
    if (this.at > limits.headerBytes) throw this.tooLarge(this.at, 'bytes of header', limits.headerBytes)
    if (this.at > this.start.length) throw new NeedsMoreBytes()
    return from
  }

  private damaged(detail: string): WhetstoneError {
    return damaged(this.path, detail)
  }

  private tooLarge(count: number, what: string, limit: number): WhetstoneError {
    const message = `${this.path} claims ${count} ${what}, and the limit is ${limit}.`
    return new WhetstoneError('limit_exceeded', message, 'It is probably damaged. Download or copy it again.')
  }
}

/** Files that are often mistaken for GGUF: a pattern for the first bytes, what the file is, and a hint. */
const lookalikes: [RegExp, string, string][] = [
  [/^version https:\/\/git-lfs/, 'a Git LFS pointer', 'Run `git lfs pull` in its repository.'],
  [/^\s*<(!doctype|html)/i, 'a web page', 'Download the file itself, or give Whetstone its address on the hub.'],
  [/^(tjgg|lmgg|fmgg)/, 'in the older GGML format', 'Get a GGUF file of this model.'],
  [/^.{8}\{"/s, 'a safetensors file', 'Give the folder that holds it and its config.json.'],
]

function foreignFile(path: string, start: Buffer): WhetstoneError {
  const text = start.toString('latin1', 0, 64)
  const [, kind, hint] = lookalikes.find(([pattern]) => pattern.test(text)) ?? []
  const message = `${path} is not a GGUF file${kind ? `: it is ${kind}` : ''}.`
  return new WhetstoneError('bad_model', message, hint ?? 'Check the path, and choose a .gguf file.')
}

/** `start` holds the first bytes of a file of `fileBytes` bytes. */
export function parseHeader(path: string, start: Buffer, fileBytes: number): Header {
  return new Parser(path, start, fileBytes).parse()
}
