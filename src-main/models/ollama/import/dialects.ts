/**
 * How the GGUF files that Ollama publishes differ from llama.cpp's, for each architecture. Ollama corrects them as it
 * loads them, and any other program would fail or silently compute another model.
 */
import { basename } from 'node:path'
import { WhetstoneError } from '../../../contract/errors'
import type { Gguf, GgufValue } from '../../../formats/gguf'
import { bool, f32, i32, text, u32 } from '../../convert/plan'
import { MARKUP } from '../../convert/ranked-pieces'
import { TokenType } from '../../convert/vocabulary'
import { templates } from './templates'

/** Keys and their values. Only `general.` and `tokenizer.` keys carry a prefix: the others get the architecture's. */
export type Keys = Record<string, GgufValue | undefined | false>

export interface Changes {
  /** Keys to add if the file lacks them. */
  defaults?: Keys
  /** Keys to replace. */
  overrides?: Keys
  removed?: string[]
  /** Patterns in tensor names, and what replaces each. */
  renamed?: [RegExp, string][]
}

/** A file's header, with readers of the keys under its architecture. */
export interface Stored {
  gguf: Gguf
  value: (key: string) => GgufValue | undefined
  number: (key: string) => number | undefined
  /** Whether it has a key or a tensor that only Ollama's converter writes, whatever the architecture. */
  isOllamas: boolean
}

const [TOKENS, TYPES, PRE] = ['tokenizer.ggml.tokens', 'tokenizer.ggml.token_type', 'tokenizer.ggml.pre']
const TEMPLATE = 'tokenizer.chat_template'

function refusal({ path }: Gguf, feature: string): WhetstoneError {
  const message = `${basename(path)} is in a form of Ollama's that Whetstone cannot train: it has ${feature}.`
  return new WhetstoneError('unsupported_model', message, 'Add a GGUF file of this model from the hub.')
}

const lacksPre = (gguf: Gguf) => (gguf.string(PRE) ?? 'default') === 'default'
const rowsOf = (gguf: Gguf, tensor: string) => gguf.tensors.get(tensor)?.shape[1]
const listOf = (stored: GgufValue | undefined) => (typeof stored?.value === 'object' ? [...stored.value] : undefined)

/** The n for which every nth layer, and no other, has full attention. */
function periodOf(gguf: Gguf, isFull: boolean[]): GgufValue {
  const period = isFull.indexOf(true) + 1 || isFull.length + 1
  if (isFull.every((full, index) => full === ((index + 1) % period === 0))) return u32(period)
  throw refusal(gguf, 'layers that follow no regular pattern')
}

/** Without the name of its pre-tokenizer, llama.cpp splits Llama 3's text by other rules. */
function llama({ gguf }: Stored): Changes {
  const isLlama3 = lacksPre(gguf) && gguf.length(TOKENS) === 128_256 && gguf.strings(TOKENS)![128_009] === '<|eot_id|>'
  return { overrides: { [PRE]: isLlama3 && text('llama-bpe') } }
}

const GEMMA_3_LAYERS = { oneBillion: 26, larger: [34, 48, 62] }

function gemma3(stored: Stored): Changes {
  const { gguf, value, number } = stored
  const [global, local] = [value('rope.global.freq_base'), value('rope.local.freq_base')]
  // Every Gemma 3 has a global base of a million, where llama.cpp's default is ten thousand.
  const base = { 'rope.freq_base': global ?? f32(1e6) }
  if (!stored.isOllamas && !global && !local) return { defaults: base }
  if ((number('rope.scaling.beta_fast') ?? 32) !== 32) throw refusal(gguf, 'YaRN settings that llama.cpp ignores')

  const layers = number('block_count') ?? 0
  const isScaled = GEMMA_3_LAYERS.larger.includes(layers) || (number('context_length') ?? 0) >= 131_072
  const slides = listOf(value('attention.sliding_window_pattern'))
  return {
    defaults: {
      ...base,
      'rope.freq_base_swa': local?.value !== 10_000 && local,
      'rope.scaling.factor': isScaled && !value('rope.scaling.type') && f32(8),
      'attention.layer_norm_rms_epsilon': f32(1e-6),
      'tokenizer.ggml.add_space_prefix': gguf.string('tokenizer.ggml.model') === 'llama' && bool(false),
      [TEMPLATE]: text(templates.gemma3),
    },
    overrides: {
      'attention.sliding_window_pattern':
        slides &&
        periodOf(
          gguf,
          slides.map((sliding) => !sliding),
        ),
    },
    // The 1B model's file states a cap of 30, which the model does not have.
    removed: layers === GEMMA_3_LAYERS.oneBillion ? ['final_logit_softcapping'] : [],
  }
}

function gemma4({ gguf, number }: Stored): Changes {
  if (gguf.string('tokenizer.ggml.model') !== 'llama' || gguf.string(PRE) !== 'gemma4') return {}
  const types = gguf.numbers(TYPES) ?? []
  const typeOf = (token: string, id: number) =>
    /^<0x[0-9A-F]{2}>$/.test(token) ? TokenType.byte : MARKUP.includes(token) ? TokenType.userDefined : types[id]!
  return {
    defaults: {
      'tokenizer.ggml.add_space_prefix': bool(false),
      'tokenizer.ggml.add_bos_token': bool(true),
      [TEMPLATE]: text(templates.gemma4({ isSmall: Boolean(number('embedding_length_per_layer_input')) })),
    },
    overrides: {
      'tokenizer.ggml.model': text('gemma4'),
      [TYPES]: { type: 'i32', value: (gguf.strings(TOKENS) ?? []).map(typeOf) },
    },
    renamed: [[/\.ffn_gate_inp\.per_expert_scale$/, '.ffn_down_exps.scale']],
  }
}

function mistral3({ gguf, value, number, isOllamas }: Stored): Changes {
  if (!isOllamas && !value('rope.scaling.beta_fast')) return {}
  if ((number('rope.scaling.mscale') || 1) !== 1) throw refusal(gguf, 'YaRN settings that llama.cpp ignores')
  const isScaled = !['', 'default', undefined].includes(gguf.string('mistral3.rope.scaling.type'))
  return {
    defaults: {
      'rope.scaling.yarn_beta_fast': isScaled && value('rope.scaling.beta_fast'),
      'rope.scaling.yarn_beta_slow': isScaled && value('rope.scaling.beta_slow'),
      'rope.scaling.yarn_log_multiplier': value('rope.scaling.mscale_all_dim'),
      'attention.temperature_scale': value('rope.scaling_beta'),
      [TEMPLATE]: text(templates.mistral3),
    },
    overrides: { [PRE]: lacksPre(gguf) && text('tekken') },
    // A model without scaling has these too, as an empty text and zeros.
    removed: isScaled ? [] : ['type', 'factor', 'yarn_beta_fast', 'yarn_beta_slow'].map((key) => `rope.scaling.${key}`),
  }
}

function qwen35({ gguf, value, isOllamas }: Stored): Changes {
  if (!isOllamas && !gguf.tensors.has('blk.0.ssm_dt')) return {}
  if (value('ssm.v_head_reordered')?.value === false) throw refusal(gguf, "value heads in transformers' order")
  // Each layer has a count, which is zero where the layer is recurrent.
  const kvHeads = listOf(value('attention.head_count_kv'))?.map(Number)
  const sections = listOf(value('rope.dimension_sections'))?.map(Number)
  return {
    defaults: { [TEMPLATE]: text(templates.qwen35) },
    overrides: {
      'attention.head_count_kv': kvHeads && u32(Math.max(...kvHeads)),
      full_attention_interval: kvHeads && periodOf(gguf, kvHeads.map(Boolean)),
      'rope.dimension_sections': sections?.length === 3 && { type: 'i32', value: [...sections, 0] },
    },
    renamed: [[/\.ssm_dt$/, '.ssm_dt.bias']],
  }
}

/** `usual` has the RoPE sections of every published size, which older files leave out. */
function qwenVl(usual: number[]) {
  return ({ gguf, value, isOllamas }: Stored): Changes => {
    if (!isOllamas) return {}
    const deepstack = listOf(value('vision.deepstack_visual_indexes'))
    return {
      defaults: {
        'rope.dimension_sections': i32([...(listOf(value('rope.mrope_section'))?.map(Number) ?? usual), 0]),
        n_deepstack_layers: deepstack && u32(deepstack.length),
        [TEMPLATE]: text(templates.chatMl),
      },
      overrides: { [PRE]: lacksPre(gguf) && text('qwen2') },
    }
  }
}

function gptOss({ gguf, number, isOllamas }: Stored): Changes {
  if (!isOllamas) return {}
  const joined = ['attn_qkv', 'ffn_gate_up_exps'].find((name) => gguf.tensors.has(`blk.0.${name}.weight`))
  if (joined) throw refusal(gguf, `matrices that are joined as ${joined}`)
  if (number('rope.scaling.original_context_length') === 0) throw refusal(gguf, 'no original context length for YaRN')
  const inner = rowsOf(gguf, 'blk.0.ffn_gate_exps.weight')
  return {
    defaults: {
      expert_feed_forward_length: inner !== undefined && u32(inner),
      'rope.scaling.type': text('yarn'),
      [TEMPLATE]: text(templates.gptOss),
    },
    overrides: { [PRE]: lacksPre(gguf) && text('gpt-4o') },
    renamed: [
      [/\.attn_out\./, '.attn_output.'],
      [/\.attn_sinks$/, '.attn_sinks.weight'],
      [/\.ffn_norm\./, '.post_attention_norm.'],
    ],
  }
}

function lfm2({ gguf, isOllamas }: Stored): Changes {
  if (!isOllamas && !gguf.tensors.has('output_norm.weight')) return {}
  const inner = rowsOf(gguf, 'blk.0.ffn_gate.weight')
  return {
    defaults: { [TEMPLATE]: text(templates.lfm2) },
    // The stated size is config.json's, from before transformers shrinks it by a third.
    overrides: { feed_forward_length: inner !== undefined && u32(inner), [PRE]: lacksPre(gguf) && text('lfm2') },
    renamed: [[/^output_norm\./, 'token_embd_norm.']],
  }
}

/** Architectures that Ollama spells differently, and llama.cpp's names for them. */
export const ARCHITECTURES = new Map([
  ['gptoss', 'gpt-oss'],
  ['qwen25vl', 'qwen2vl'],
])

/** By llama.cpp's name of the architecture. Each must find nothing to change in a file that it has been applied to. */
export const dialects = new Map(
  Object.entries({
    llama,
    gemma3,
    gemma4,
    mistral3,
    qwen2vl: qwenVl([16, 24, 24]),
    qwen3vl: qwenVl([24, 20, 20]),
    qwen3vlmoe: qwenVl([24, 20, 20]),
    qwen35,
    qwen35moe: qwen35,
    'gpt-oss': gptOss,
    lfm2,
    lfm2moe: lfm2,
  }),
)
