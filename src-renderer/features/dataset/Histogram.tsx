import type { DataReport } from '@contract/data-report'
import { formatCount, plural } from '../../components/format'

/** A histogram of example lengths. The x axis is log2, because a few rows are often far longer than the rest. */
export function Histogram({ report: { lengths, limit, truncated } }: { report: DataReport }) {
  const first = Math.floor(Math.log2(Math.min(limit / 2, lengths[0]!.from)))
  const last = Math.ceil(Math.log2(Math.max(1.5 * limit, lengths.at(-1)!.to)))
  const at = (tokens: number) => (100 * (Math.log2(tokens) - first)) / (last - first)
  const maxCount = Math.max(...lengths.map(({ count }) => count))
  const summary = `Lengths from ${formatCount(lengths[0]!.from)} to ${formatCount(lengths.at(-1)!.to)} tokens, with ${plural(truncated, 'row')} cut off at ${formatCount(limit)}`
  return (
    <div className="card histogram small muted figures" role="img" aria-label={summary}>
      <div className="bars">
        {lengths.map(({ from, to, count }) => (
          <span
            key={from}
            className={from >= limit ? 'column beyond' : 'column'}
            style={{ left: `${at(from)}%`, width: `${at(to) - at(from)}%`, height: `${(100 * count) / maxCount}%` }}
            title={`${plural(count, 'row')} of ${formatCount(from)} to ${formatCount(to)} tokens`}
          />
        ))}
        <span className="cut-off" style={{ right: `${100 - at(limit)}%` }}>
          Cut off at {formatCount(limit)}
        </span>
        {Array.from({ length: last - first + 1 }, (_, step) => 2 ** (first + step)).map((tokens) => (
          <span key={tokens} className="mark" style={{ left: `${at(tokens)}%` }}>
            {formatCount(tokens)}
          </span>
        ))}
      </div>
    </div>
  )
}
