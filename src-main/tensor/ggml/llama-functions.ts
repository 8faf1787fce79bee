/**
 * Bindings to the parts of llama.h that rollouts and the tokenizer need. They are called directly because
 * node-llama-cpp's API cannot copy a sequence in the KV cache or swap an adapter.
 */
import koffi from 'koffi'
import { loadLibraries, wrongLlamaVersion } from './libraries'

export type Pointer = bigint
type TypeSpec = Parameters<typeof koffi.sizeof>[0]
type Fields = Record<string, unknown>

const fieldsOfType = (type: string, names: string) => Object.fromEntries(names.split(' ').map((name) => [name, type]))

const ModelParams = koffi.struct({
  ...fieldsOfType('void *', 'devices tensor_buft_overrides'),
  ...fieldsOfType('int', 'n_gpu_layers split_mode load_mode lazy_mode main_gpu'),
  ...fieldsOfType('void *', 'tensor_split progress_callback progress_callback_user_data kv_overrides'),
  ...fieldsOfType('bool', 'vocab_only check_tensors use_extra_bufts no_host no_alloc load_mtp'),
})

const ContextParams = koffi.struct({
  ...fieldsOfType('uint32_t', 'n_ctx n_batch n_ubatch n_seq_max n_rs_seq n_outputs_max n_outputs_max_per_seq'),
  ...fieldsOfType(
    'int',
    'n_threads n_threads_batch ctx_type rope_scaling_type pooling_type attention_type flash_attn_type',
  ),
  ...fieldsOfType(
    'float',
    'rope_freq_base rope_freq_scale yarn_ext_factor yarn_attn_factor yarn_beta_fast yarn_beta_slow',
  ),
  yarn_orig_ctx: 'uint32_t',
  defrag_thold: 'float',
  ...fieldsOfType('void *', 'cb_eval cb_eval_user_data'),
  ...fieldsOfType('int', 'type_k type_v'),
  ...fieldsOfType('void *', 'abort_callback abort_callback_data'),
  ...fieldsOfType('bool', 'embeddings offload_kqv no_perf op_offload swa_full kv_unified'),
  samplers: 'void *',
  n_samplers: 'size_t',
  ctx_other: 'void *',
})

const Batch = koffi.struct({ n_tokens: 'int32_t', ...fieldsOfType('void *', 'token embd pos n_seq_id seq_id logits') })
export type Batch = { n_tokens: number } & Record<'token' | 'pos' | 'n_seq_id' | 'seq_id' | 'logits', Pointer>
/** What a batch holds in the place of token ids. With M-RoPE, `pos` has all the positions on each of four axes in turn. */
export interface Embeddings {
  token: null
  embd: Float32Array
  pos: Int32Array
}

/** `llama_token_data_array`. `data` points to an id, a logit and a probability for each token. */
const Candidates = koffi.struct({ data: 'void *', size: 'size_t', selected: 'int64_t', sorted: 'bool' })

/** The bytes of `llama_model_kv_override`, and the offsets of its key and value. A tag of 0 marks an integer. */
const OVERRIDE = { bytes: 264, key: 4, value: 136 }

/** Encodes `kv_overrides` that replace one integer of a model's metadata. An entry with no key ends the list. */
export function integerOverride(key: string, value: number): Buffer {
  const list = Buffer.alloc(2 * OVERRIDE.bytes)
  list.write(key, OVERRIDE.key)
  list.writeBigInt64LE(BigInt(value), OVERRIDE.value)
  return list
}

function bind() {
  const { llama } = loadLibraries('cpu')
  const pointer = 'void *'
  function func<Signature>(name: string, result: TypeSpec, ...parameters: TypeSpec[]): Signature {
    return llama.func(`llama_${name}`, result, parameters) as Signature
  }
  /** Binds a slow function to run off the main thread, so that the worker can still receive its host's messages. */
  function asyncFunc<Args extends unknown[], Result>(name: string, result: TypeSpec, ...parameters: TypeSpec[]) {
    const native = llama.func(`llama_${name}`, result, parameters)
    return (...args: Args) =>
      new Promise<Result>((resolve, reject) => {
        native.async(...args, (error: Error | null, value: Result) => (error ? reject(error) : resolve(value)))
      })
  }
  type Of<Result> = (owner: Pointer) => Result
  type OfToken<Result> = (vocabulary: Pointer, token: number) => Result
  /**
   * The signature of `llama_tokenize` and `llama_detokenize`, which write into a buffer that the caller provides.
   * `special` adds a BOS token when tokenizing, and removes it when detokenizing. `control` parses control tokens in
   * the text, or writes them out as text.
   */
  type Translate<From, To> = (
    vocabulary: Pointer,
    from: From,
    size: number,
    to: To,
    capacity: number,
    special: boolean,
    control: boolean,
  ) => number
  const translation = [pointer, pointer, 'int', pointer, 'int', 'bool', 'bool']

  return {
    modelDefaults: func<() => Fields>('model_default_params', ModelParams),
    contextDefaults: func<() => Fields>('context_default_params', ContextParams),
    loadModel: asyncFunc<[string, Fields], Pointer | null>(
      'model_load_from_file',
      pointer,
      'const char *',
      ModelParams,
    ),
    loadModelSync: func<(path: string, settings: Fields) => Pointer | null>(
      'model_load_from_file',
      pointer,
      'const char *',
      ModelParams,
    ),
    isRecurrent: func<Of<boolean>>('model_is_recurrent', 'bool', pointer),
    isHybrid: func<Of<boolean>>('model_is_hybrid', 'bool', pointer),
    slidingWindow: func<Of<number>>('model_n_swa', 'int', pointer),
    /** The floats that a batch's `embd` has for each token. */
    inputWidth: func<Of<number>>('model_n_embd_inp', 'int', pointer),
    freeModel: func<Of<void>>('model_free', 'void', pointer),
    newContext: asyncFunc<[Pointer, Fields], Pointer | null>('init_from_model', pointer, pointer, ContextParams),
    freeContext: func<Of<void>>('free', 'void', pointer),
    setThreads: func<(context: Pointer, one: number, many: number) => void>(
      'set_n_threads',
      'void',
      pointer,
      'int',
      'int',
    ),
    setCausal: func<(context: Pointer, isCausal: boolean) => void>('set_causal_attn', 'void', pointer, 'bool'),

    vocabulary: func<Of<Pointer>>('model_get_vocab', pointer, pointer),
    tokenCount: func<Of<number>>('vocab_n_tokens', 'int', pointer),
    bos: func<Of<number>>('vocab_bos', 'int', pointer),
    eos: func<Of<number>>('vocab_eos', 'int', pointer),
    addsBos: func<Of<boolean>>('vocab_get_add_bos', 'bool', pointer),
    attributes: func<OfToken<number>>('vocab_get_attr', 'int', pointer, 'int'),
    endsText: func<OfToken<boolean>>('vocab_is_eog', 'bool', pointer, 'int'),
    tokenize: func<Translate<Buffer, Int32Array>>('tokenize', 'int', ...translation),
    detokenize: func<Translate<Int32Array, Buffer>>('detokenize', 'int', ...translation),
    piece: func<
      (vocabulary: Pointer, token: number, out: Buffer, capacity: number, strip: number, control: boolean) => number
    >('token_to_piece', 'int', pointer, 'int', pointer, 'int', 'int', 'bool'),

    loadAdapter: asyncFunc<[Pointer, string], Pointer | null>('adapter_lora_init', pointer, pointer, 'const char *'),
    freeAdapter: func<Of<void>>('adapter_lora_free', 'void', pointer),
    setAdapters: func<(context: Pointer, adapters: Pointer[], count: number, scales: number[]) => number>(
      'set_adapters_lora',
      'int',
      pointer,
      'void **',
      'size_t',
      'float *',
    ),

    newBatch: func<(tokens: number, embeddings: number, sequences: number) => Batch>(
      'batch_init',
      Batch,
      'int',
      'int',
      'int',
    ),
    freeBatch: func<(batch: Batch) => void>('batch_free', 'void', Batch),
    decode: asyncFunc<[Pointer, Batch | (Omit<Batch, keyof Embeddings> & Embeddings)], number>(
      'decode',
      'int',
      pointer,
      Batch,
    ),
    logits: func<(context: Pointer, index: number) => Pointer>('get_logits_ith', pointer, pointer, 'int'),

    memory: func<Of<Pointer>>('get_memory', pointer, pointer),
    clearMemory: func<(memory: Pointer, data: boolean) => void>('memory_clear', 'void', pointer, 'bool'),
    firstPosition: func<(memory: Pointer, sequence: number) => number>('memory_seq_pos_min', 'int', pointer, 'int'),
    removeSequence: func<(memory: Pointer, sequence: number, from: number, to: number) => boolean>(
      'memory_seq_rm',
      'bool',
      pointer,
      'int',
      'int',
      'int',
    ),
    copySequence: func<(memory: Pointer, source: number, target: number, from: number, to: number) => void>(
      'memory_seq_cp',
      'void',
      pointer,
      'int',
      'int',
      'int',
      'int',
    ),

    newGrammar: func<(vocabulary: Pointer, grammar: string, root: string) => Pointer | null>(
      'sampler_init_grammar',
      pointer,
      pointer,
      'const char *',
      'const char *',
    ),
    cloneSampler: func<Of<Pointer>>('sampler_clone', pointer, pointer),
    freeSampler: func<Of<void>>('sampler_free', 'void', pointer),
    applySampler: func<(sampler: Pointer, candidates: Fields) => void>(
      'sampler_apply',
      'void',
      pointer,
      koffi.pointer(Candidates),
    ),
    acceptToken: func<(sampler: Pointer, token: number) => void>('sampler_accept', 'void', pointer, 'int'),
  }
}

/** Checks our struct layouts against the library: a field that had moved would not hold its known default. */
function checked(api: ReturnType<typeof bind>) {
  const defaults = { ...api.modelDefaults(), ...api.contextDefaults() }
  const model = { n_gpu_layers: -1, check_tensors: false, use_extra_bufts: true, no_host: false }
  const context = { n_ctx: 512, n_seq_max: 1, n_threads: 4, defrag_thold: -1, swa_full: true, kv_unified: false }
  if (Object.entries({ ...model, ...context }).some(([field, value]) => defaults[field] !== value))
    throw wrongLlamaVersion()
  return api
}

let api: ReturnType<typeof bind> | undefined
export const llama = () => (api ??= checked(bind()))
