/** Turns episodes into rows. Each turn is trained after exactly its own prompt, and nothing else is trained. */
import type { Experience, TrainedTurn } from '../../contract/workers/trainer'
import type { Example } from '../../tokenization/token-file'
import type { Row } from '../../training/rows'

/** Turns that extend one another. Its lists have an entry for each trained token. */
export interface Passage extends Example {
  /** Which of its lesson's episodes it is from. */
  side: number
  /** The sampler's log-probability, or NaN where that was after another prompt. */
  sampled: number[]
  valid: boolean[]
}

export interface EpisodeRow extends Row {
  examples: Passage[]
  advantage: number
}

function passagesOf(turns: readonly TrainedTurn[], side = 0): Passage[] {
  const passages: Passage[] = []
  for (const { prompt, tokens, sampled, valid } of turns) {
    const extended = passages.at(-1)?.tokens.every((token, position) => token === prompt[position])
    const earlier = extended ? passages.pop() : undefined
    const trained = new Uint8Array(prompt.length + tokens.length).fill(1, prompt.length)
    trained.set(earlier?.trained ?? [])
    passages.push({
      tokens: Int32Array.from(prompt.concat(tokens)),
      trained,
      side,
      sampled: (earlier?.sampled ?? []).concat(sampled ?? tokens.map(() => NaN)),
      valid: (earlier?.valid ?? []).concat(tokens.map(() => valid)),
    })
  }
  return passages
}

export function episodeRows(experiences: readonly Experience[]): EpisodeRow[] {
  return experiences.map(({ episodes, advantage }, index) => ({
    index,
    advantage,
    examples: episodes.flatMap((turns, side) => passagesOf(turns, side)),
  }))
}
