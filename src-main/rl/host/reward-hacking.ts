/** Tells when a policy has found a cheap way to please its reward model. */
import type { EpisodeRecord } from '../../contract/episode-record'
import { mean, measureEpisodes } from '../../metrics/measure'

type Reply = Record<'score' | 'length' | 'repetition', number>

/** The first replies of a run are compared with its latest, so many of each. */
const WINDOW = 64
/** A smaller rise of the mean score, in standard deviations of the starting policy's, may come from the prompts. */
const MIN_GAIN = 0.5
/** The share of that rise which length must account for. */
const MOSTLY = 0.75
/** A rise in the share of repeated text that a reader would notice. */
const MIN_REPETITION_RISE = 0.1

const LENGTH_WARNING =
  'The reward has risen about as much as the change in the length of the replies accounts for, so they may be no better. Read some. A reward model that is trained on pairs of like length cares less about it.'
const REPETITION_WARNING =
  'The reward is rising while the replies repeat themselves more, which the reward model may be mistaking for quality. Read some. An earlier checkpoint may be better, or a run that is kept closer to its start by a higher `kl_weight` or `beta`.'

const meanOf = (replies: Reply[], key: keyof Reply) => mean(replies.map((reply) => reply[key]))

/** The least-squares slope of score on length. Each window is centred apart, so the trend itself does not count. */
function scorePerToken(windows: Reply[][]): number {
  const centred = windows.flatMap((replies) => {
    const [length, score] = [meanOf(replies, 'length'), meanOf(replies, 'score')]
    return replies.map((reply) => ({ length: reply.length - length, score: reply.score - score }))
  })
  return (
    mean(centred.map(({ length, score }) => length * score)) / (mean(centred.map(({ length }) => length ** 2)) || 1)
  )
}

export class RewardHackingWatch {
  private readonly first: Reply[] = []
  private latest: Reply[] = []

  /** `weight` is the standard deviation that the scores have been scaled to. */
  constructor(private readonly weight: number) {}

  /** Takes note of a round's episodes. Those that no reward model scored are passed over. */
  add(episodes: readonly EpisodeRecord[]): void {
    for (const episode of episodes) {
      if (episode.score === undefined) continue
      const { length = 0, repetition = 0 } = measureEpisodes([episode])
      const window = this.first.length < WINDOW ? this.first : this.latest
      window.push({ score: episode.score / this.weight, length, repetition })
    }
    this.latest = this.latest.slice(-WINDOW)
  }

  get warnings(): string[] {
    const { first, latest } = this
    const rise = (key: keyof Reply) => meanOf(latest, key) - meanOf(first, key)
    if (latest.length < WINDOW || rise('score') < MIN_GAIN) return []
    return [
      scorePerToken([first, latest]) * rise('length') >= MOSTLY * rise('score') && LENGTH_WARNING,
      rise('repetition') >= MIN_REPETITION_RISE && REPETITION_WARNING,
    ].filter((warning) => warning !== false)
  }
}
