import type { Rejection } from '@contract/dataset'
import { TriangleAlert } from 'lucide-react'
import { formatCount, plural } from './format'
import { Fold } from './Fold'
import { Prose } from './Notice'

const mostShown = 200

/** The rows that are left out of training, each with its reason. `count` may be more than are listed. */
export function Rejections({ count, rejected }: { count: number; rejected: Rejection[] }) {
  if (count === 0) return null
  const shown = rejected.slice(0, mostShown)
  const title = `${plural(count, 'row')} ${count === 1 ? 'is' : 'are'} left out`
  return (
    <Fold title={title} note="The rest are used" icon={<TriangleAlert className="caution" />} open={count <= 3}>
      <ul className="rejections" tabIndex={0} aria-label="Rows left out">
        {shown.map(({ row, reason }, index) => (
          <li key={index}>
            <span className="muted figures">Row {formatCount(row)}</span>
            <span>
              <Prose text={reason} />
            </span>
          </li>
        ))}
      </ul>
      {count > shown.length && (
        <p className="muted small">
          These are the first {shown.length}. <code>whetstone data inspect</code> lists more.
        </p>
      )}
    </Fold>
  )
}
