/**
 * Converts episodes into training rows. Only the tokens that the agent generated are trained, each turn after exactly
 * its own prompt.
 */
import type { Experience, TrainedTurn } from '../../contract/workers/trainer'
import type { Example } from '../../tokenization/token-file'
import type { Row } from '../../training/rows'

/**
 * Consecutive turns merged into one sequence, where each turn's prompt extends the previous turn's prompt and reply.
 * `sampled`, `valid` and `rewards` have one entry for each trained token.
 */
export interface TurnSequence extends Example {
  /** Which episode of the experience this is from. In a pair, 0 is the chosen one and 1 the rejected one. */
  side: number
  /**
   * The sampler's log-probability, or NaN if the token was sampled after a different prompt, such as one with a hint.
   */
  sampled: number[]
  /** The teacher's log-probability. The list is empty in a run that has no teacher. */
  taught: number[]
  /** Whether the token belongs to a valid action. */
  valid: boolean[]
  /** A turn's last token earns that turn's reward, and the others earn 0. */
  rewards: number[]
}

export interface EpisodeRow extends Row {
  examples: TurnSequence[]
  advantage: number
}

function mergeTurns(turns: readonly TrainedTurn[], side = 0): TurnSequence[] {
  const sequences: TurnSequence[] = []
  for (const { prompt, tokens, sampled, taught = [], valid, reward } of turns) {
    const extended = sequences.at(-1)?.tokens.every((token, position) => token === prompt[position])
    const earlier = extended ? sequences.pop() : undefined
    const trained = new Uint8Array(prompt.length + tokens.length).fill(1, prompt.length)
    trained.set(earlier?.trained ?? [])
    sequences.push({
      tokens: Int32Array.from(prompt.concat(tokens)),
      trained,
      side,
      sampled: (earlier?.sampled ?? []).concat(sampled ?? tokens.map(() => NaN)),
      taught: (earlier?.taught ?? []).concat(taught),
      valid: (earlier?.valid ?? []).concat(tokens.map(() => valid)),
      rewards: (earlier?.rewards ?? []).concat(tokens.map((_, at) => (at === tokens.length - 1 ? reward : 0))),
    })
  }
  return sequences
}

export function episodeRows(experiences: readonly Experience[]): EpisodeRow[] {
  return experiences.map(({ episodes, advantage }, index) => ({
    index,
    advantage,
    examples: episodes.flatMap((turns, side) => mergeTurns(turns, side)),
  }))
}

/** One of the lists that have an entry for each trained token, over all of a row's sequences. */
export function perToken<Key extends 'sampled' | 'taught' | 'valid' | 'rewards'>({ examples }: EpisodeRow, key: Key) {
  return examples.flatMap((sequence): TurnSequence[Key][number][] => sequence[key])
}

/** Splits a row's values, one for each trained token, into parts as long as `sequences`. */
export function byExample(sequences: readonly ArrayLike<number>[], values: readonly number[]): number[][] {
  let end = 0
  return sequences.map(({ length }) => values.slice(end, (end += length)))
}
