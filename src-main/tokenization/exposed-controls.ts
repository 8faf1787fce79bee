/**
 * llama.cpp finds a few control tokens even in plain text: Harmony's `<|start|>`, `<|end|>` and others. With those a
 * message could pose as another speaker's, so plain text is cut inside each of them before it is tokenized.
 */
import type { Gguf } from '../formats/gguf'
import { escapeRegExp } from '../formats/regexp'
import type { Tokenizer } from './tokenizer'

/** A control token's value in `tokenizer.ggml.token_type`. */
const CONTROL_TYPE = 3

export function exposedControls(header: Gguf, texts: string[], tokenizer: Tokenizer): number[] {
  const types = header.numbers('tokenizer.ggml.token_type') ?? []
  return [...texts.keys()].filter(
    (id) =>
      types[id] === CONTROL_TYPE && !tokenizer.attributes(id).control && tokenizer.tokenize(texts[id]!).includes(id),
  )
}

/** Matches inside each tag, at the end of its last word, where a pre-tokenizer would split plain text anyway. */
export function placesInside(tags: string[]): RegExp {
  const places = tags.map((tag) => {
    const at = Math.max(1, tag.search(/\W+$/))
    return `(?<=${escapeRegExp(tag.slice(0, at))})(?=${escapeRegExp(tag.slice(at))})`
  })
  return new RegExp(places.join('|'))
}
