/** Templates in the styles of three families, and small GGUF vocabularies for llama.cpp to tokenize them with. */
import { type GgufValue, writeGguf } from '../../../src-main/formats/gguf'

export const chatMl = `
{%- for message in messages %}
  {{- '<|im_start|>' + message.role + '\\n' + message.content + '<|im_end|>\\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}`

/** ChatML with tools. It renders the reasoning of the last reply only. */
export const chatMlWithTools = `
{%- if tools %}{{ '<|im_start|>tools\\n' + tools | tojson + '<|im_end|>\\n' }}{% endif %}
{%- for message in messages %}
  {{- '<|im_start|>' + message.role + '\\n' }}
  {%- if loop.last and message.reasoning_content %}{{ '<think>' + message.reasoning_content + '</think>' }}{% endif %}
  {{- message.content }}
  {%- for call in message.tool_calls or [] %}{{ call.function.name + call.function.arguments | tojson }}{% endfor %}
  {{- '<|im_end|>\\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}`

/** ChatML with each tool on a line of the system prompt, calls between tags, and tool results as user messages. */
export const taggedCalls = `
{{- '<|im_start|>system\\n' + (messages[0].content if messages[0].role == 'system' else 'Help.') }}
{%- for tool in tools or [] %}{{ '\\n' + tool | tojson }}{% endfor %}{{ '<|im_end|>\\n' }}
{%- for message in messages if message.role != 'system' %}
  {{- '<|im_start|>' + ('user\\n<result>' if message.role == 'tool' else message.role + '\\n') + message.content }}
  {%- for call in message.tool_calls or [] %}
    {{- '<call>\\n{"name": "' + call.function.name + '", "arguments": ' + call.function.arguments | tojson + '}\\n</call>' }}
  {%- endfor %}
  {{- '<|im_end|>\\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}`

/** Llama 3's style. It writes its own BOS and, like the first Llama 3 files, ignores `add_generation_prompt`. */
export const llama3 = `
{{- bos_token }}
{%- for message in messages %}
  {{- '<|start_header_id|>' + message.role + '<|end_header_id|>\\n\\n' + message.content | trim + '<|eot_id|>' }}
{%- endfor %}
{{- '<|start_header_id|>assistant<|end_header_id|>\\n\\n' }}`

/** Llama 2's style: no system role, no generation prompt, and turn markers that are plain text. */
export const llama2 = `
{{- bos_token }}
{%- for message in messages %}
  {%- if message.role != ['user', 'assistant'][loop.index0 % 2] %}{{ raise_exception('Roles must alternate.') }}{% endif %}
  {%- if message.role == 'user' %}{{ '[INST] ' + message.content + ' [/INST]' }}
  {%- else %}{{ ' ' + message.content + eos_token }}{% endif %}
{%- endfor %}`

/** Mistral's style: the system prompt is rendered only if the last message is the user's. */
export const mistral = `
{{- bos_token }}
{%- for message in messages %}
  {%- if message.role == 'user' %}
    {{- '[INST] ' }}
    {%- if loop.last and messages[0].role == 'system' %}{{ messages[0].content + '\\n\\n' }}{% endif %}
    {{- message.content + '[/INST]' }}
  {%- elif message.role == 'assistant' %}{{ ' ' + message.content + eos_token }}{% endif %}
{%- endfor %}`

const tokenType = { normal: 1, unknown: 2, control: 3, userDefined: 4, byte: 6 }
const printable = Array.from({ length: 94 }, (_, index) => String.fromCharCode(33 + index))

async function writeVocabulary(
  path: string,
  tokens: Partial<Record<keyof typeof tokenType, string[]>>,
  settings: (idOf: (text: string) => number) => Record<string, GgufValue>,
): Promise<string[]> {
  const texts = Object.values(tokens).flat()
  const types = Object.entries(tokens).flatMap(([type, list]) => list.map(() => tokenType[type as 'normal']))
  const metadata: Record<string, GgufValue> = {
    'general.architecture': { type: 'string', value: 'llama' },
    'llama.context_length': { type: 'u32', value: 256 },
    'llama.embedding_length': { type: 'u32', value: 32 },
    'llama.block_count': { type: 'u32', value: 1 },
    'llama.feed_forward_length': { type: 'u32', value: 32 },
    'llama.attention.head_count': { type: 'u32', value: 1 },
    'tokenizer.ggml.tokens': { type: 'string', value: texts },
    'tokenizer.ggml.token_type': { type: 'i32', value: types },
    'tokenizer.ggml.add_bos_token': { type: 'bool', value: true },
    ...settings((text) => texts.indexOf(text)),
  }
  await writeGguf(path, metadata, [])
  return texts
}

/**
 * Writes a byte-level BPE vocabulary in which two line breaks merge into one token. Its EOS is not the token that ends
 * a turn, and `<|im_end|>` is also the padding token.
 */
export function writeByteLevel(path: string): Promise<string[]> {
  const control = ['<|begin_of_text|>', '<|end_of_text|>', '<|start_header_id|>', '<|end_header_id|>', '<|eot_id|>']
  const tokens = {
    control: [...control, '<|im_start|>', '<|im_end|>', '<|over|>'],
    normal: [...printable, 'Ġ', 'Ċ', 'ĊĊ', 'ï', '·', 'Ĳ'],
  }
  return writeVocabulary(path, tokens, (idOf) => ({
    'tokenizer.ggml.model': { type: 'string', value: 'gpt2' },
    'tokenizer.ggml.pre': { type: 'string', value: 'llama-bpe' },
    'tokenizer.ggml.merges': { type: 'string', value: ['Ċ Ċ'] },
    'tokenizer.ggml.bos_token_id': { type: 'u32', value: idOf('<|begin_of_text|>') },
    'tokenizer.ggml.eos_token_id': { type: 'u32', value: idOf('<|end_of_text|>') },
    'tokenizer.ggml.padding_token_id': { type: 'u32', value: idOf('<|im_end|>') },
  }))
}

/** Writes a SentencePiece vocabulary, which adds a space before each span of text. */
export function writeSentencePiece(path: string): Promise<string[]> {
  const byte = Array.from({ length: 256 }, (_, value) => `<0x${value.toString(16).toUpperCase().padStart(2, '0')}>`)
  const tokens = { unknown: ['<unk>'], control: ['<s>', '</s>'], byte, normal: [...printable, '▁', '▁b'] }
  return writeVocabulary(path, tokens, () => ({ 'tokenizer.ggml.model': { type: 'string', value: 'llama' } }))
}

/** A family's special tokens, with the types that llama.cpp's converter gives them. The first two are BOS and EOS. */
export interface SpecialTokens {
  control: string[]
  userDefined?: string[]
}

/** Writes a vocabulary of special tokens and single bytes. */
export function writeBytes(path: string, special: SpecialTokens): Promise<string[]> {
  let moved = 0x100
  const isPrintable = (byte: number) => (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte !== 0xad)
  const normal = Array.from({ length: 256 }, (_, byte) => String.fromCharCode(isPrintable(byte) ? byte : moved++))
  return writeVocabulary(path, { ...special, normal: [...normal, 'ĊĊ'] }, () => ({
    'llama.context_length': { type: 'u32', value: 8192 },
    'tokenizer.ggml.model': { type: 'string', value: 'gpt2' },
    'tokenizer.ggml.pre': { type: 'string', value: 'llama-bpe' },
    'tokenizer.ggml.merges': { type: 'string', value: ['Ċ Ċ'] },
    'tokenizer.ggml.add_bos_token': { type: 'bool', value: false },
    'tokenizer.ggml.bos_token_id': { type: 'u32', value: 0 },
    'tokenizer.ggml.eos_token_id': { type: 'u32', value: 1 },
  }))
}
