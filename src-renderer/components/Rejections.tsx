import './Rejections.css'
import type { Rejection } from '@contract/dataset'
import { TriangleAlert } from 'lucide-react'
import type { ReactNode } from 'react'
import { formatCount, plural } from './format'
import { Fold } from './Fold'
import { Prose } from './Notice'
import { marksInWords } from './Pictures'

const MAX_SHOWN = 200

/**
 * Lists the rows that could not be used, each with its reason. `count` is the total, and may exceed the list. The usual
 * `title` and `note` speak of training.
 */
export function Rejections({
  count,
  rejected,
  title = `${plural(count, 'row')} ${count === 1 ? 'is' : 'are'} left out`,
  note = 'The rest are used',
  children,
}: {
  count: number
  rejected: Rejection[]
  title?: string
  note?: string
  children?: ReactNode
}) {
  if (count === 0) return null
  const shown = rejected.slice(0, MAX_SHOWN)
  return (
    <Fold title={title} note={note} icon={<TriangleAlert className="caution" />} open={count <= 3}>
      <ul className="rejections" tabIndex={0} aria-label="Rows left out">
        {shown.map(({ row, line, file, reason, text }, index) => (
          <li key={index}>
            <span className="muted figures">Row {formatCount(line ?? row)}</span>
            <span>
              {file && <span className="muted">{file}: </span>}
              <Prose text={reason} />
              {text && (
                <span className="row-text muted small" dir="auto">
                  {marksInWords(text)}
                </span>
              )}
            </span>
          </li>
        ))}
      </ul>
      <p className="muted small">
        {count > shown.length && `These are the first ${shown.length}. `}
        {shown[0]?.line === undefined
          ? 'Rows count from 1 in their file.'
          : 'Rows are numbered as an editor or a spreadsheet shows them.'}
      </p>
      {children}
    </Fold>
  )
}
