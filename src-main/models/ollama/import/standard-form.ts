/**
 * Turns a file as Ollama stores it into the file that llama.cpp's converter would have written. Whetstone trains a copy
 * in that form, so that the engine, the sampler and every export compute one model. No weight is changed.
 */
import { isDeepStrictEqual } from 'node:util'
import type { Progress } from '../../../contract/progress'
import type { CallContext } from '../../../contract/protocol'
import type { Gguf, GgufValue } from '../../../formats/gguf'
import { copyGguf } from '../../../formats/gguf-copy'
import { HAS_VISION } from '../../convert/multimodal'
import { bool, text } from '../../convert/plan'
import { ARCHITECTURES, dialects } from './dialects'

/** The tensors of encoders and projectors, and the keys that describe them. llama.cpp keeps both in another file. */
const TOWER = /^(v|a|mm|model\.vision_tower)\./
const TOWER_KEY = /^[^.]+\.(vision|audio|mm)\./
/** Heads that predict further tokens, for speculative decoding. */
const DRAFT_HEAD = /^mtp\./
const VOCABULARY = ['tokens', 'scores', 'token_type'].map((key) => `tokenizer.ggml.${key}`)

type Edits = Record<string, GgufValue | undefined>

function withArchitecture(gguf: Gguf, from: string, to: string): Gguf {
  const edits: Edits = { 'general.architecture': text(to) }
  for (const key of gguf.keys().filter((key) => key.startsWith(`${from}.`))) {
    edits[to + key.slice(from.length)] = gguf.value(key)
    edits[key] = undefined
  }
  return gguf.edited(edits)
}

/** Ollama lists the placeholders of pictures even where the embedding has no rows for them. */
function withoutSpareTokens(gguf: Gguf): Edits {
  const rows = gguf.tensors.get('token_embd.weight')?.shape[1] ?? Infinity
  const lists = VOCABULARY.filter((key) => (gguf.length(key) ?? 0) > rows).map((key) => {
    const { type, value } = gguf.value(key)!
    return [key, { type, value: (value as unknown[]).slice(0, rows) }]
  })
  return Object.fromEntries(lists) as Edits
}

/** Whether the file holds a picture encoder beside the text model. */
export const hasTower = (gguf: Gguf) => [...gguf.tensors.keys()].some((name) => TOWER.test(name))

/** The header in llama.cpp's form, with its tensors still in the same file. It is `stored` if that has the form. */
export function standardForm(stored: Gguf): Gguf {
  const spelling = stored.string('general.architecture') ?? ''
  const architecture = ARCHITECTURES.get(spelling) ?? spelling
  const dialect = dialects.get(architecture)
  if (!dialect || stored.string('general.type') === 'adapter') return stored
  const gguf = architecture === spelling ? stored : withArchitecture(stored, spelling, architecture)

  const full = (key: string) => (/^(general|tokenizer)\./.test(key) ? key : `${architecture}.${key}`)
  const towerKeys = gguf.keys().filter((key) => TOWER_KEY.test(key))
  const isMultimodal = towerKeys.length > 0 || hasTower(gguf)
  // llama.cpp's converter writes none of these keys, and seldom gives byte-level BPE scores.
  const hasOllamasKeys =
    (gguf.string('tokenizer.ggml.model') === 'gpt2' && gguf.length('tokenizer.ggml.scores') !== undefined) ||
    gguf.keys().some((key) => /^tokenizer\.ggml\.(eos_token_ids|add_(padding|unknown)_token)$/.test(key))
  const isOllamas = gguf !== stored || isMultimodal || hasOllamasKeys
  const changes = dialect({
    gguf,
    isOllamas,
    value: (key) => gguf.value(full(key)),
    number: (key) => gguf.number(full(key)),
  })

  const edits: Edits = architecture === 'gemma3' ? withoutSpareTokens(gguf) : {}
  for (const [key, value] of Object.entries(changes.defaults ?? {})) {
    if (value && !gguf.has(full(key))) edits[full(key)] = value
  }
  for (const [key, value] of Object.entries(changes.overrides ?? {})) {
    if (value && !isDeepStrictEqual(value.value, gguf.value(full(key))?.value)) edits[full(key)] = value
  }
  for (const key of [...towerKeys, ...(changes.removed ?? []).map(full)]) if (gguf.has(key)) edits[key] = undefined
  if (isMultimodal) edits[HAS_VISION] = bool(true)

  const rename = (name: string) => (changes.renamed ?? []).reduce((text, [from, to]) => text.replace(from, to), name)
  const tensors = [...gguf.tensors.values()]
    .filter(({ name }) => !TOWER.test(name) && !DRAFT_HEAD.test(name))
    .map((tensor) => ({ ...tensor, name: rename(tensor.name) }))
  const keepsTensors = tensors.length === gguf.tensors.size && tensors.every(({ name }) => gguf.tensors.has(name))
  return keepsTensors && Object.keys(edits).length === 0 ? gguf : gguf.edited(edits, tensors)
}

export const isStandard = (gguf: Gguf) => standardForm(gguf) === gguf

export function writeStandardCopy(gguf: Gguf, out: string, call: Partial<CallContext<Progress>>): Promise<void> {
  const standard = standardForm(gguf)
  return copyGguf([standard], out, standard.metadata(), 'Copying the model', call)
}
