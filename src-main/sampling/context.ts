/** A llama.cpp context whose sequences share one KV cache, so that forking a sequence copies no keys or values. */
import { stat } from 'node:fs/promises'
import { basename } from 'node:path'
import koffi from 'koffi'
import { WhetstoneError } from '../contract/errors'
import type { DeviceChoice } from '../contract/recipe'
import { GgmlType } from '../formats/ggml-types'
import { chooseDevice, findDevices } from '../tensor/device-selection'
import { type Batch, integerOverride, llama, type Pointer } from '../tensor/ggml/llama-functions'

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
}

const BATCH_TOKENS = 256
const NO_FLASH_ATTENTION = 0
/**
 * llama.cpp takes LongRoPE's long factors whenever its whole cache is larger than the model's original context, however
 * short each sequence is. Training takes the short ones, so llama.cpp is told that no cache is larger.
 */
const SHORT_ROPE = integerOverride('phi3.rope.scaling.original_context_length', 2 ** 30)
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

  private constructor(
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
    const devices = koffi.alloc('void *', 2) as Pointer
    koffi.encode(devices, 'void *', [found.kind === 'cpu' ? null : found.pointer, null], 2)
    const settings = { ...api.modelDefaults(), devices, use_extra_bufts: !size.plain, kv_overrides: SHORT_ROPE }
    const model = await api.loadModel(path, settings).finally(() => koffi.free(devices))
    if (!model) throw new WhetstoneError('bad_model', `llama.cpp could not load ${basename(path)}.`, logHint)

    const context = await api.newContext(model, {
      ...api.contextDefaults(),
      ...{ n_ctx: size.cells, n_batch: BATCH_TOKENS, n_ubatch: BATCH_TOKENS, n_seq_max: size.sequences },
      kv_unified: true,
      ...(size.plain && { type_k: GgmlType.F32, type_v: GgmlType.F32, flash_attn_type: NO_FLASH_ATTENTION }),
    })
    if (context) return new Context(model, context, size)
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
    if (this.isRecurrent) return false
    return llama().firstPosition(this.memory, source.id) <= Math.max(0, length - llama().slidingWindow(this.model))
  }

  /** Creates a sequence that shares the first `length` tokens of `source`, or an empty one. */
  fork(source?: Sequence, length = source?.tokens.length ?? 0): Sequence {
    if (source && !this.canFork(source, length)) throw new Error('The cache no longer holds this prefix.')
    let id = 0
    while (this.live.has(id)) id++
    // llama.cpp aborts on a sequence id that is out of range.
    if (id >= this.size.sequences) throw new Error('The cache has no room for another sequence.')
    if (source && length > 0) llama().copySequence(this.memory, source.id, id, 0, length)
    const sequence = { id, tokens: source?.tokens.slice(0, length) ?? [] }
    this.live.set(id, sequence)
    return sequence
  }

  release({ id }: Sequence): void {
    llama().removeSequence(this.memory, id, -1, -1)
    this.live.delete(id)
  }

  /**
   * Prefills `tokens` into a sequence, and returns the logits after the last one. The logits are a view of llama.cpp's
   * memory, and are valid only until the next `read` or `advance`.
   */
  async read(sequence: Sequence, tokens: readonly number[], signal?: AbortSignal): Promise<Float32Array> {
    for (let start = 0; ; start += BATCH_TOKENS) {
      signal?.throwIfAborted()
      const entries = tokens.slice(start, start + BATCH_TOKENS).map((token) => ({ sequence, token }))
      await this.decode(entries, entries.length - 1)
      if (start + BATCH_TOKENS >= tokens.length) return this.logits(entries.length - 1)
    }
  }

  /**
   * Decodes one token for each sequence, and returns the logits after each. The logits are views of llama.cpp's memory,
   * and are valid only until the next `read` or `advance`.
   */
  async advance(entries: readonly { sequence: Sequence; token: number }[]): Promise<Float32Array[]> {
    await this.decode(entries, 0)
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

  private logits(index: number): Float32Array {
    return new Float32Array(koffi.view(llama().logits(this.context, index), 4 * this.tokenCount))
  }

  /** Runs one batch. Logits are computed only for the entries from index `firstOutput` on. */
  private async decode(entries: readonly { sequence: Sequence; token: number }[], firstOutput: number): Promise<void> {
    const { batch } = this
    entries.forEach(({ sequence, token }, index) => {
      koffi.encode(batch.token, 4 * index, 'int', token)
      koffi.encode(batch.pos, 4 * index, 'int', sequence.tokens.length)
      koffi.encode(batch.n_seq_id, 4 * index, 'int', 1)
      koffi.encode(koffi.decode(batch.seq_id, POINTER_BYTES * index, 'void *'), 'int', sequence.id)
      koffi.encode(batch.logits, index, 'int8_t', Number(index >= firstOutput))
      sequence.tokens.push(token)
    })
    llama().setThreads(this.context, this.threads, this.threads)
    const status = await llama().decode(this.context, { ...batch, n_tokens: entries.length })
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
