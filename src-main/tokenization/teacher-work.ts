/** Sizes up a teacher's pass before it is made, for estimates of time and disk space. */
import type { Recipe } from '../contract/recipe'
import { taughtBytes } from './teacher-file'
import type { Example, Examples } from './token-file'

const SAMPLED_EXAMPLES = 256

/** A prompt that has no reply yet is stored as an example with no trained token. */
export const isUnanswered = ({ trained }: Example) => !trained.includes(1)

const total = (values: ArrayLike<number>) => Array.from(values).reduce((sum, value) => sum + value, 0)

/**
 * Measures a sample of a token file. The teacher's replies are assumed to be `replyTokens` long: as long as the file's
 * answers, or half of their limit if it has none. The other results are totals for the whole file.
 */
export function measureTeaching(file: Examples, { max_new_tokens }: Pick<Recipe, 'max_new_tokens'>) {
  const count = Math.min(file.count, SAMPLED_EXAMPLES)
  const sample = Array.from({ length: count }, (_, index) => file.read(Math.floor((index * file.count) / count)))
  const answers = sample.map(({ trained }) => total(trained)).filter((length) => length > 0)
  const usual = answers.length > 0 ? total(answers) / answers.length : max_new_tokens / 2
  const replyTokens = Math.ceil(Math.min(max_new_tokens, usual))

  const scale = file.count / count
  const written = scale * (count - answers.length) * replyTokens
  const prompts = scale * total(sample.filter(isUnanswered).map(({ tokens }) => tokens.length))
  const read = scale * total(sample.map(({ tokens }) => tokens.length)) + written
  const places = scale * total(answers) + written
  const bytes = file.count * taughtBytes(read / file.count, places / file.count)
  return { replyTokens, prompts, written, read, places, bytes }
}

/** Gives an unanswered prompt a made-up reply of `length` tokens, so that it costs what it will cost in training. */
export function withAssumedReply(example: Example, length: number): Example {
  if (!isUnanswered(example)) return example
  const tokens = new Int32Array(example.tokens.length + length)
  tokens.set(example.tokens)
  return { tokens, trained: new Uint8Array(tokens.length).fill(1, example.tokens.length) }
}
