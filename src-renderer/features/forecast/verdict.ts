import type { Score } from '@contract/run'
import { baselineWarnings, usefulSteps } from '@contract/skill'
import type { ComponentProps } from 'react'
import { formatPercent, plural } from '../../components/format'
import type { Notice } from '../../components/Notice'

/** Builds a notice that says in plain words whether a forecaster beats persistence and climatology. */
export function skillVerdict(score: Score | null | undefined): ComponentProps<typeof Notice> {
  if (!score?.channels)
    return { tone: 'info', title: 'These weights have no held-out score.', detail: 'Judge them by their maps.' }
  const gain = 1 - score.rmse! / score.persistence_rmse!
  const detail = Number.isFinite(gain)
    ? `One step ahead, its held-out error is ${formatPercent(Math.abs(gain))} ${gain > 0 ? 'below' : 'above'} that of persistence, which assumes no change.`
    : ''
  const missedBaselines = baselineWarnings(score.channels)
  if (missedBaselines.length === 0 && gain > 0)
    return { tone: 'success', title: 'It beats persistence and climatology at every lead that was scored.', detail }
  const advice = 'More data, or fine-tuning further ahead, may help.'
  const useful = usefulSteps(score.channels)
  if (missedBaselines.length > 0 && useful > 0) {
    const title = `It is worth using up to ${plural(useful, 'step')} ahead.`
    return { tone: 'info', title, detail: `${detail} ${missedBaselines.join(' ')} ${advice}` }
  }
  return {
    tone: 'warning',
    title: missedBaselines.join(' ') || 'It does not beat persistence.',
    detail: `${detail} ${advice}`,
  }
}
