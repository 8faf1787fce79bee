import type { Score } from '@contract/run'
import { percent } from '@contract/score-text'
import { PairScores, SIMILAR_LENGTH } from '@contract/task-metrics'
import type { ComponentProps } from 'react'
import { plural } from '../../components/format'
import type { Notice } from '../../components/Notice'

/** Says whether a reward model has learnt the preferences, and whether it has learnt more than that longer is better. */
export function rewardVerdict(after: Score | null, kept: string): ComponentProps<typeof Notice> {
  const scores = PairScores.safeParse(after).data
  if (!scores)
    return { tone: 'info', title: 'The reward model is ready.', detail: `${kept}It was not scored on held-out pairs.` }
  const {
    metrics,
    intervals,
    scored_rows,
    baselines: [longer],
  } = scores
  const detail =
    `${kept}It ranks ${percent(metrics.accuracy!)} of ${plural(scored_rows, 'held-out pair')} rightly, ` +
    `where “the longer reply wins” gets ${percent(longer!.metrics.accuracy!)}.`
  const beatsChance = (metric: string) => (intervals[metric]?.[0] ?? 0) > 0.5
  if (!beatsChance('accuracy'))
    return {
      tone: 'warning',
      title: 'These pairs do not show that it does better than chance.',
      detail: `${detail} Try more pairs.`,
    }
  if (longer!.gain!.accuracy!.interval[0] > 0 || beatsChance(SIMILAR_LENGTH.name))
    return { tone: 'success', title: 'It has learnt which replies you prefer.', detail }
  return {
    tone: 'info',
    title: 'It may have learnt little but length.',
    detail: `${detail} Pairs of replies that are about equally long would teach it more.`,
  }
}
