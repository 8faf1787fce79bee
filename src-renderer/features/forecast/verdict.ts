import type { Score } from '@contract/run'
import { shortfalls, usefulSteps } from '@contract/skill'
import type { ComponentProps } from 'react'
import { formatShare, plural } from '../../components/format'
import type { Notice } from '../../components/Notice'

/** Whether a forecaster is worth having, in plain words. */
export function skillVerdict(score: Score | null | undefined): ComponentProps<typeof Notice> {
  if (!score?.channels)
    return { tone: 'info', title: 'These weights have no held-out score.', detail: 'Judge them by their maps.' }
  const gain = 1 - score.rmse! / score.persistence_rmse!
  const detail = Number.isFinite(gain)
    ? `One step ahead, its held-out error is ${formatShare(Math.abs(gain))} ${gain > 0 ? 'below' : 'above'} that of persistence, which assumes no change.`
    : ''
  const lost = shortfalls(score.channels)
  if (lost.length === 0 && gain > 0)
    return { tone: 'success', title: 'It beats persistence and climatology at every lead that was scored.', detail }
  const advice = 'More data, or fine-tuning further ahead, may help.'
  const useful = usefulSteps(score.channels)
  if (lost.length > 0 && useful > 0) {
    const title = `It is worth using up to ${plural(useful, 'step')} ahead.`
    return { tone: 'info', title, detail: `${detail} ${lost.join(' ')} ${advice}` }
  }
  return { tone: 'warning', title: lost.join(' ') || 'It does not beat persistence.', detail: `${detail} ${advice}` }
}
