import type { EpisodeRecord } from '../../contract/episode-record'
import { WhetstoneError } from '../../contract/errors'
import type { RewardScale } from '../../contract/reward-model'
import type { ReplyScore, RewardSource } from '../../contract/workers/scorer'
import type { Supervisor } from '../../runtime/supervisor'
import { type RewardSettings, scaleOf, withScore } from '../common/reward-scale'
import { asChats } from '../common/transcripts'
import { RestartingWorker } from './restarting-worker'

const isScorable = ({ reward, turns }: EpisodeRecord) => reward !== null && turns.length > 0

/** Has a reward model score episodes. It runs in a process of its own, which starts on first use. */
export class RewardScorer implements AsyncDisposable {
  /** It must be set, or measured by `calibrate`, before any episode is rewarded. */
  scale: RewardScale | null = null
  /** Why the reward model could not read a reply, if that has happened. */
  refusal: string | undefined
  private readonly worker: RestartingWorker<'scorer'>

  constructor(
    supervisor: Supervisor,
    source: RewardSource,
    private readonly settings: RewardSettings,
    log?: string,
  ) {
    this.worker = new RestartingWorker(
      () => supervisor.start('scorer', { log }),
      (worker) => worker.call('open', source),
    )
  }

  get pids(): number[] {
    return this.worker.pids
  }

  /** Sets the scale from episodes that the starting policy played. */
  async calibrate(episodes: readonly EpisodeRecord[], signal: AbortSignal): Promise<RewardScale> {
    const scores = [...(await this.rawScores(episodes, signal)).values()]
    if (scores.length > 0) return (this.scale = scaleOf(scores))
    const reason = this.refusal ?? episodes[0]?.failure ?? ''
    const hint = 'Check that the prompts fit within `max_length`, both of this run and of the reward model.'
    throw new WhetstoneError('scoring_failed', `The reward model could score none of the replies. ${reason}`, hint)
  }

  /**
   * Returns the episodes with the reward model's scores added to their rewards. They are scored in order of task and
   * attempt, since a score's last digits depend on what it is batched with.
   */
  async reward(episodes: readonly EpisodeRecord[], signal: AbortSignal): Promise<EpisodeRecord[]> {
    const ordered = episodes.toSorted((one, other) => one.task - other.task || one.attempt - other.attempt)
    const scores = await this.rawScores(ordered, signal)
    return ordered.map((episode) =>
      isScorable(episode) ? withScore(episode, scores.get(episode), this.scale!, this.settings) : episode,
    )
  }

  /** The reward model reads the conversation as the last valid action left it, without any hint or invalid action. */
  private async rawScores(episodes: readonly EpisodeRecord[], signal: AbortSignal) {
    const chats = episodes.filter(isScorable).flatMap((episode) =>
      asChats(episode)
        .slice(-1)
        .map((chat) => ({ episode, ...chat })),
    )
    const rows = chats.map(({ messages, tools }) => ({
      prompt: messages.slice(0, -1),
      reply: messages.slice(-1),
      tools,
    }))
    const results: ReplyScore[] =
      rows.length === 0
        ? []
        : (await this.worker.use((worker) => worker.call('score', { rows }, { signal }), signal)).scores
    const scores = new Map<EpisodeRecord, number>()
    for (const [index, result] of results.entries()) {
      if ('refused' in result) this.refusal ??= result.refused
      else scores.set(chats[index]!.episode, result.score)
    }
    return scores
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.worker[Symbol.asyncDispose]()
  }
}
