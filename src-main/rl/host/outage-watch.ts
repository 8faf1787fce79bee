import type { ServedTool } from '../../contract/agent'
import type { EpisodeRecord } from '../../contract/episode-record'
import { abandoned, calledServer, environmentFailure, isDownInScoring, seemsDown } from './outages'

/** A run fails once so many rounds in a row have met an outage. A server may be down only briefly. */
const MAX_FAILED_ROUNDS = 3
const RESUME_HINT = 'Mend that, and resume the run. It will play those episodes again.'

/** Decides when an outage of its environment ends a run. */
export class OutageWatch {
  private failedRounds = 0
  /** The latest round in which no episode was abandoned and, if there are servers, one was called. */
  private soundRound: number | undefined

  constructor(private readonly tools: ServedTool[]) {}

  /** Takes note of a round that has been kept for training. */
  remember(round: number, episodes: EpisodeRecord[]): void {
    const { tools } = this
    if (abandoned(episodes).length === 0 && (tools.length === 0 || calledServer(episodes, tools)))
      this.soundRound = round
  }

  /**
   * Finds out why `round` met an outage. The cause may be its own tasks, so others are played: those that last worked,
   * or else the next ones. Throws if they fail as well. `play` returns undefined for a round that the run does not have.
   */
  async probe(
    round: number,
    episodes: EpisodeRecord[],
    play: (round: number) => Promise<EpisodeRecord[] | undefined>,
  ): Promise<void> {
    for (let ahead = 1; ahead < MAX_FAILED_ROUNDS; ahead++) {
      const probed = await play(this.soundRound ?? round + ahead)
      if (probed && !seemsDown(probed, this.tools)) return
    }
    throw environmentFailure(episodes, this.tools, `of round ${round}`, RESUME_HINT)
  }

  /** Throws if this round and those just before it had nothing but abandoned episodes. */
  checkRound(episodes: EpisodeRecord[]): void {
    this.failedRounds = abandoned(episodes).length === episodes.length ? this.failedRounds + 1 : 0
    if (this.failedRounds === MAX_FAILED_ROUNDS)
      throw environmentFailure(episodes, this.tools, 'of the last rounds', RESUME_HINT)
  }

  checkHeldOut(episodes: EpisodeRecord[]): void {
    if (isDownInScoring(episodes, this.tools))
      throw environmentFailure(episodes, this.tools, 'of the held-out tasks', RESUME_HINT)
  }
}
