import type { Recipe } from '../../contract/recipe'
import { likeliest, type Logits } from '../../sampling/completion/choose-token'
import type { Scheduler } from '../../sampling/completion/scheduler'
import type { Example } from '../../tokenization/token-file'
import type { Policy } from '../policy'

export interface ReplyRules extends Pick<Recipe, 'max_new_tokens' | 'max_length'> {
  /** The size of the student's vocabulary, and the tokens that end its turn. */
  vocabulary: number
  stopTokens: ReadonlySet<number>
}

/**
 * Returns a prompt followed by the teacher's likeliest reply, which is to be trained. It goes on from the student's own
 * tokens, so no text is tokenized again. A reply that is cut off has no token that ends it.
 */
export async function withReply(
  scheduler: Scheduler,
  { tuning }: Policy,
  { tokens: prompt }: Example,
  { max_new_tokens, max_length, vocabulary, stopTokens }: ReplyRules,
  signal: AbortSignal,
): Promise<Example> {
  const tokens = [...prompt]
  const limit = Math.min(prompt.length + max_new_tokens, max_length, scheduler.limits.cells)
  function next({ values }: Logits): number | undefined {
    const token = likeliest(values.subarray(0, vocabulary), 1)[0]!
    return tokens.push(token) >= limit || stopTokens.has(token) ? undefined : token
  }
  await scheduler.run({ prompt: [...prompt], tuning, next }, signal)
  return { tokens: Int32Array.from(tokens), trained: new Uint8Array(tokens.length).fill(1, prompt.length) }
}
