import type { CoveragePoint, Results } from '@contract/results'
import { percent } from '@contract/score-text'
import { useState } from 'react'
import { formatCount, formatFinePercent, formatPercent } from '../../components/format'
import { Section } from '../../components/Page'
import { Term } from '../../components/Tip'

/** The threshold that is read out until the user chooses another. */
const USUAL_THRESHOLD = 0.9

function readingOf({ threshold, kept, accuracy }: CoveragePoint): string {
  const [share, right] = [percent(kept), percent(accuracy)]
  if (threshold === 0) return `With no threshold it keeps every row, and ${right} of them are right.`
  return `Above ${formatFinePercent(threshold)} confidence it keeps ${share} of rows, and ${right} of those are right.`
}

/** Accuracy against the share of rows kept, which falls to the right as the threshold rises. A dot marks `chosen`. */
function Curve({ points, chosen }: { points: CoveragePoint[]; chosen: CoveragePoint }) {
  // The axis starts at a multiple of 10%, so that its middle is a round number too.
  const floor = Math.min(0.9, Math.floor(10 * Math.min(...points.map(({ accuracy }) => accuracy))) / 10)
  const x = (kept: number) => 100 * (1 - kept)
  const y = (accuracy: number) => (100 * (1 - accuracy)) / (1 - floor)
  return (
    <div className="curve muted small figures" role="img" aria-label="Accuracy against the share of rows kept">
      <span className="y-title">Right, of the rows kept</span>
      <div className="y-ticks">
        {[1, (1 + floor) / 2, floor].map((tick) => (
          <span key={tick}>{formatPercent(tick)}</span>
        ))}
      </div>
      <div className="area">
        <svg viewBox="0 0 100 100" preserveAspectRatio="none">
          <path className="grid" d="M0 0H100M0 50H100M0 100H100" />
          <path className="guide" d={`M${x(chosen.kept)} ${y(chosen.accuracy)}V100`} />
          <polyline points={points.map(({ kept, accuracy }) => `${x(kept)},${y(accuracy)}`).join(' ')} />
        </svg>
        <span className="dot" style={{ left: `${x(chosen.kept)}%`, top: `${y(chosen.accuracy)}%` }} />
      </div>
      <div className="x-ticks">
        <span>100%</span>
        <span>Rows kept</span>
        <span>0%</span>
      </div>
    </div>
  )
}

/** Shows how accuracy rises when only the confident replies are kept, at a threshold that the user chooses. */
export function Coverage({ results: { coverage, calibration, rows } }: { results: Results }) {
  const points = coverage.filter(({ kept }) => kept > 0).toSorted((a, b) => a.threshold - b.threshold)
  const usual = points.findLastIndex(({ threshold }) => threshold <= USUAL_THRESHOLD)
  const [index, setIndex] = useState(Math.max(0, usual))
  if (points.length < 2) return null
  const chosen = points[index]!
  const kept = Math.round(chosen.kept * rows)
  return (
    <Section title="When to trust it">
      <div className="card stack snug">
        <p className="strong">{readingOf(chosen)}</p>
        <Curve {...{ points, chosen }} />
        <label className="row loose">
          <span className="fixed">Threshold</span>
          <input
            className="grow"
            type="range"
            max={points.length - 1}
            value={index}
            aria-valuetext={readingOf(chosen)}
            onChange={({ target }) => setIndex(target.valueAsNumber)}
          />
        </label>
        <p className="muted small">
          That is {formatCount(kept)} of the {formatCount(rows)} held-out rows. You could accept such replies, and check
          the rest by hand.{' '}
          {calibration ? (
            <>
              Its confidence is{' '}
              <Term means="The expected calibration error: the mean gap between confidence and accuracy.">
                typically off
              </Term>{' '}
              by {percent(calibration.error)}.
            </>
          ) : (
            'Confidence ranks these replies, but is not the chance that one is right.'
          )}
        </p>
      </div>
    </Section>
  )
}
