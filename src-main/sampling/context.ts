/** A llama.cpp context whose sequences share one KV cache, so that forking a sequence copies no keys or values. */
import { stat } from 'node:fs/promises'
import { basename } from 'node:path'
import koffi from 'koffi'
import { WhetstoneError } from '../contract/errors'
import type { DeviceChoice } from '../contract/recipe'
import { GgmlType } from '../formats/ggml-types'
import { readGguf } from '../formats/gguf'
import { hasLongRope } from '../formats/long-rope'
import { cutBeforeTile, type TileSpan, tilesIn } from '../formats/tile-tokens'
import type { ModelSpec } from '../models/model-spec'
import { readModelSpec } from '../models/supported'
import { readFeatures } from '../models/vision/features'
import { chooseDevice, findDevices } from '../tensor/device-selection'
import { type Batch, type Embeddings, integerOverride, llama, type Pointer } from '../tensor/ggml/llama-functions'
import { lagAfter, sequencePositions } from '../tensor/mrope'

export interface ContextSize {
  /** The capacity of the KV cache, in tokens. A token that several sequences share counts once. */
  cells: number
  sequences: number
  /** Computes as the portable path does: on weights that are not repacked, and with attention in f32. */
  plain?: boolean
}

/** One sequence in the KV cache. */
export interface Sequence {
  readonly id: number
  readonly tokens: number[]
  /** The position of its next token. With M-RoPE, a tile takes fewer positions than it has tokens. */
  position: number
}

interface Entry {
  sequence: Sequence
  token: number
}

/** A tile of Gemma 3, whose tokens all attend to each other and so must share a batch, has just this many. */
const BATCH_TOKENS = 256
const NO_FLASH_ATTENTION = 0
/**
 * llama.cpp takes LongRoPE's long factors whenever its whole cache is larger than the model's original context, however
 * short each sequence is. Training takes the short ones, so llama.cpp is told that no cache is larger.
 */
const SHORT_ROPE = new Map(
  ['phi3', 'llama'].map((name) => [name, integerOverride(`${name}.rope.scaling.original_context_length`, 2 ** 30)]),
)
const POINTER_BYTES = koffi.sizeof('void *')
const logHint = "The run's log has the reason. Try another file of the model."

export class CacheFull extends Error {}

export class Context implements Disposable {
  readonly vocabulary: Pointer
  /** Whether some layer keeps only its state after a sequence's last token, so that no prefix can be forked. */
  readonly isRecurrent: boolean
  /** The number of threads. A change takes effect at the next batch. */
  threads = 1
  private readonly tokenCount: number
  private readonly memory: Pointer
  private readonly batch: Batch = llama().newBatch(BATCH_TOKENS, 0, 1)
  private readonly live = new Map<number, Sequence>()
  private adapter: { path: string; pointer: Pointer } | undefined
  /** Read at the first tile, since text needs nothing from it. */
  private spec: ModelSpec | undefined

  private constructor(
    private readonly path: string,
    private readonly model: Pointer,
    private readonly context: Pointer,
    readonly size: ContextSize,
  ) {
    this.vocabulary = llama().vocabulary(model)
    this.tokenCount = llama().tokenCount(this.vocabulary)
    this.isRecurrent = llama().isRecurrent(model) || llama().isHybrid(model)
    this.memory = llama().memory(context)
  }

  static async open(path: string, device: DeviceChoice, size: ContextSize): Promise<Context> {
    const api = llama()
    const { found } = chooseDevice(findDevices(device), device, (await stat(path)).size)
    const header = await readGguf(path)
    // YaRN reads the same key, so other models must keep their value.
    const overrides = hasLongRope(header) ? SHORT_ROPE.get(header.string('general.architecture')!) : undefined
    const devices = koffi.alloc('void *', 2) as Pointer
    koffi.encode(devices, 'void *', [found.kind === 'cpu' ? null : found.pointer, null], 2)
    const settings = { ...api.modelDefaults(), devices, use_extra_bufts: !size.plain, kv_overrides: overrides ?? null }
    const model = await api.loadModel(path, settings).finally(() => koffi.free(devices))
    if (!model) throw new WhetstoneError('bad_model', `llama.cpp could not load ${basename(path)}.`, logHint)

    const context = await api.newContext(model, {
      ...api.contextDefaults(),
      ...{ n_ctx: size.cells, n_batch: BATCH_TOKENS, n_ubatch: BATCH_TOKENS, n_seq_max: size.sequences },
      kv_unified: true,
      ...(size.plain && { type_k: GgmlType.F32, type_v: GgmlType.F32, flash_attn_type: NO_FLASH_ATTENTION }),
    })
    if (context) return new Context(path, model, context, size)
    api.freeModel(model)
    const hint = 'Lower `max_length` or `max_new_tokens`, or choose a smaller model.'
    throw new WhetstoneError('out_of_memory', `There is no room for a sampler's cache of ${size.cells} tokens.`, hint)
  }

  get sequences(): Sequence[] {
    return [...this.live.values()]
  }

  /**
   * Switches to the adapter at `path`, or to none. A switch clears the KV cache, which the old adapter computed.
   * Adapters are compared by path, so an adapter's file must never be rewritten.
   */
  async useAdapter(path: string | null): Promise<void> {
    if (path === (this.adapter?.path ?? null)) return
    const api = llama()
    const pointer = path === null ? null : await api.loadAdapter(this.model, path)
    if (path !== null && !pointer) {
      throw new WhetstoneError('bad_adapter', `llama.cpp could not load the adapter ${basename(path)}.`, logHint)
    }
    api.setAdapters(this.context, pointer ? [pointer] : [], pointer ? 1 : 0, [1])
    if (this.adapter) api.freeAdapter(this.adapter.pointer)
    this.adapter = pointer ? { path: path!, pointer } : undefined
    this.clear()
  }

  clear(): void {
    llama().clearMemory(this.memory, false)
    this.live.clear()
  }

  /**
   * Whether the first `length` tokens of `source` can be forked. llama.cpp would report no error: its recurrent memory
   * shares the final state whatever the range, and its sliding-window cache reuses cells that a sequence has left behind.
   */
  canFork(source: Sequence, length: number): boolean {
    if (length === 0 || length === source.tokens.length) return true
    if (this.isRecurrent || cutBeforeTile(source.tokens, length) !== length) return false
    const windowStart = this.positionAt(source, length) - llama().slidingWindow(this.model)
    return llama().firstPosition(this.memory, source.id) <= Math.max(0, windowStart)
  }

  /** Creates a sequence that shares the first `length` tokens of `source`, or an empty one. */
  fork(source?: Sequence, length = source?.tokens.length ?? 0): Sequence {
    if (source && !this.canFork(source, length)) throw new Error('The cache no longer holds this prefix.')
    let id = 0
    while (this.live.has(id)) id++
    // llama.cpp aborts on a sequence id that is out of range.
    if (id >= this.size.sequences) throw new Error('The cache has no room for another sequence.')
    const position = source ? this.positionAt(source, length) : 0
    if (source && length > 0) llama().copySequence(this.memory, source.id, id, 0, position)
    const sequence = { id, tokens: source?.tokens.slice(0, length) ?? [], position }
    this.live.set(id, sequence)
    return sequence
  }

  release({ id }: Sequence): void {
    llama().removeSequence(this.memory, id, -1, -1)
    this.live.delete(id)
  }

  /**
   * Prefills `tokens` into a sequence, and returns the logits after the last one. The logits are a view of llama.cpp's
   * memory, and are valid only until the next `read` or `advance`. Tiles must be whole, and already encoded.
   */
  async read(sequence: Sequence, tokens: readonly number[], signal?: AbortSignal): Promise<Float32Array> {
    let start = 0
    // A batch holds either ids or embeddings, so text and tiles take turns.
    for (const tile of [...tilesIn(tokens), undefined]) {
      for (const end = tile?.start ?? tokens.length; start < end;) {
        signal?.throwIfAborted()
        const entries = tokens.slice(start, Math.min(end, start + BATCH_TOKENS)).map((token) => ({ sequence, token }))
        start += entries.length
        await this.decodeText(entries, entries.length - 1)
      }
      if (!tile) break
      await this.decodeTile(sequence, tile, tokens.slice(start, start + tile.length), signal)
      start += tile.length
    }
    return this.logits(-1)
  }

  /**
   * Decodes one token for each sequence, and returns the logits after each. The logits are views of llama.cpp's memory,
   * and are valid only until the next `read` or `advance`.
   */
  async advance(entries: readonly Entry[]): Promise<Float32Array[]> {
    await this.decodeText(entries, 0)
    return entries.map((_, index) => this.logits(index))
  }

  /** Tokenizes `text`, with a BOS token first if the model uses one. */
  tokensOf(text: string): number[] {
    const bytes = Buffer.from(text)
    const buffer = new Int32Array(bytes.length + 8)
    return [
      ...buffer.subarray(0, llama().tokenize(this.vocabulary, bytes, bytes.length, buffer, buffer.length, true, false)),
    ]
  }

  /** Detokenizes. Control tokens are kept as text, since some chat templates mark a tool call with one. */
  textOf(tokens: readonly number[]): string {
    const buffer = Buffer.alloc(1024)
    const pieces = tokens.map((token) => {
      const length = llama().piece(this.vocabulary, token, buffer, buffer.length, 0, true)
      return Buffer.from(buffer.subarray(0, Math.max(0, length)))
    })
    return Buffer.concat(pieces).toString()
  }

  /** An index of −1 is the batch's last output. */
  private logits(index: number): Float32Array {
    return new Float32Array(koffi.view(llama().logits(this.context, index), 4 * this.tokenCount))
  }

  /** The position of the token that follows the first `length` of a sequence. */
  private positionAt({ tokens }: Sequence, length: number): number {
    if (!this.spec?.hasMrope) return length
    return tilesIn(tokens.slice(0, length)).reduce((position, tile) => position - lagAfter(tile), length)
  }

  private decodeText(entries: readonly Entry[], firstOutput: number): Promise<void> {
    entries.forEach(({ sequence, token }, index) => {
      koffi.encode(this.batch.token, 4 * index, 'int', token)
      koffi.encode(this.batch.pos, 4 * index, 'int', sequence.position++)
      sequence.tokens.push(token)
    })
    const sequences = entries.map(({ sequence }) => sequence)
    return this.decode(sequences, firstOutput)
  }

  /** Gives llama.cpp a tile's features in the place of embeddings, as its own mtmd does. */
  private async decodeTile(sequence: Sequence, tile: TileSpan, tokens: number[], signal?: AbortSignal): Promise<void> {
    const spec = (this.spec ??= readModelSpec(await readGguf(this.path)))
    const [features, width] = [readFeatures(tile.name), llama().inputWidth(this.model)]
    // llama.cpp would read past the end of the features, or abort.
    if (features.length !== tile.length * width || (spec.nonCausalTiles && tile.length > BATCH_TOKENS)) {
      const message = `The picture encoder's output does not fit ${basename(this.path)}.`
      throw new WhetstoneError('bad_model', message, 'Add the model again with its own mmproj file.')
    }
    const offsets = spec.hasMrope ? sequencePositions(tokens) : [tokens.map((_, index) => index)]
    if (spec.nonCausalTiles) llama().setCausal(this.context, false)
    try {
      for (let start = 0; start < tile.length; start += BATCH_TOKENS) {
        signal?.throwIfAborted()
        const count = Math.min(BATCH_TOKENS, tile.length - start)
        const embd = features.subarray(start * width, (start + count) * width)
        const pos = offsets.flatMap((axis) =>
          [...axis.slice(start, start + count)].map((offset) => sequence.position + offset),
        )
        await this.decode(Array<Sequence>(count).fill(sequence), count - 1, {
          token: null,
          embd,
          pos: Int32Array.from(pos),
        })
      }
    } finally {
      if (spec.nonCausalTiles) llama().setCausal(this.context, true)
    }
    sequence.position += tile.length - (spec.hasMrope ? lagAfter(tile) : 0)
    for (const token of tokens) sequence.tokens.push(token)
  }

  /** Runs one batch, with a sequence for each token. Logits are computed only from index `firstOutput` on. */
  private async decode(sequences: readonly Sequence[], firstOutput: number, inputs?: Embeddings): Promise<void> {
    const { batch } = this
    sequences.forEach(({ id }, index) => {
      koffi.encode(batch.n_seq_id, 4 * index, 'int', 1)
      koffi.encode(koffi.decode(batch.seq_id, POINTER_BYTES * index, 'void *'), 'int', id)
      koffi.encode(batch.logits, index, 'int8_t', Number(index >= firstOutput))
    })
    llama().setThreads(this.context, this.threads, this.threads)
    const filled = { ...batch, n_tokens: sequences.length }
    const status = await llama().decode(this.context, inputs ? { ...filled, ...inputs } : filled)
    if (status === 1) throw new CacheFull("The sampler's cache is full.")
    if (status !== 0) throw new Error(`llama.cpp could not compute a batch (status ${status}).`)
  }

  [Symbol.dispose](): void {
    const api = llama()
    api.freeBatch(this.batch)
    api.freeContext(this.context)
    if (this.adapter) api.freeAdapter(this.adapter.pointer)
    api.freeModel(this.model)
  }
}
