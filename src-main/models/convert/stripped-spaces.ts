/**
 * In transformers, a token marked `lstrip` or `rstrip` swallows the white space beside it. GGUF has no key for that.
 * llama.cpp strips after every special token if the model's name mentions Phi-3, and otherwise never.
 */
import { unsupported } from './folder'
import type { AddedToken } from './vocabulary'

const PHI_3 = /phi-?3/i
/** The tokens that llama.cpp exempts. It also needs them, and `</s>`, to be in the vocabulary. */
const EXEMPT = ['<unk>', '<s>', '<|endoftext|>']

function stripsLikePhi3(added: AddedToken[]): boolean {
  const hasAll = [...EXEMPT, '</s>'].every((name) => added.some(({ content }) => content === name))
  return hasAll && added.every(({ content, lstrip, rstrip }) => !lstrip && rstrip !== EXEMPT.includes(content))
}

/** Whether the template's own text has white space, or an escape for it, where the token would swallow it. */
function swallowsIn(template: string, { content, lstrip, rstrip }: AddedToken): boolean {
  const pieces = template.split(content)
  // The space may also begin a second literal that is joined to the token's.
  const after = pieces.slice(1).some((piece) => /^(['"]\s*[+~]\s*['"])?(\s|\\[nrt])/.test(piece))
  const before = pieces.slice(0, -1).some((piece) => /(\s|\\[nrt])(['"]\s*[+~]\s*['"])?$/.test(piece))
  return (rstrip && after) || (lstrip && before)
}

/**
 * Returns the `general.name` under which llama.cpp tokenizes the template's text as transformers does, or throws if
 * there is none. Under a template such as Phi-4's, only white space at a message's own ends differs: it is kept.
 */
export function nameForStripping(name: string, added: AddedToken[], template: string): string {
  if (stripsLikePhi3(added)) return PHI_3.test(name) ? name : `${name} (Phi-3)`
  const swallower = added.find((token) => swallowsIn(template, token))
  if (swallower) {
    throw unsupported(`its token ${swallower.content} swallows the spaces beside it, which GGUF cannot express`)
  }
  return name.replace(/(phi)-?3/gi, '$1 3')
}
