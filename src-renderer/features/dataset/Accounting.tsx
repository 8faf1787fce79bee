import './dataset.css'
import type { Accounting, Dataset, FileRows, Unused } from '@contract/dataset'
import { Info, TriangleAlert } from 'lucide-react'
import { Button } from '../../components/Button'
import { Fold } from '../../components/Fold'
import { formatCount, plural } from '../../components/format'
import { FailureNotice } from '../../components/Notice'
import { useReread } from './reread'

const MAX_SHOWN = 200
/** A list that is no longer than this starts expanded. */
const MAX_OPEN = 5

function More({ count }: { count: number }) {
  return count > MAX_SHOWN && <li className="muted">and {formatCount(count - MAX_SHOWN)} more</li>
}

function UnusedColumns({ dataset, unused }: { dataset: Dataset; unused: Unused[] }) {
  const reread = useReread(dataset)
  const names = [...new Set(unused.map(({ column }) => column))]
  const listed = names.slice(0, MAX_OPEN).join(', ') + (names.length > MAX_OPEN ? ', …' : '')
  const ignore = dataset.ignore ?? []
  return (
    <Fold
      title={`${plural(names.length, 'column')} ${names.length === 1 ? 'is' : 'are'} not used`}
      note={listed}
      icon={<Info className="muted" />}
    >
      <ul className="tally" tabIndex={0} aria-label="Columns not used">
        {unused.slice(0, MAX_SHOWN).map(({ column, file, rows }, index) => (
          <li key={index} className="row wrap">
            <span className="grow" dir="auto">
              {column}
              {file && <span className="muted"> in {file}</span>}
            </span>
            <span className="muted figures">
              {ignore.includes(column) && 'Left out by choice · '}A value in {plural(rows, 'row')}
            </span>
            {ignore.includes(column) && (
              <Button
                variant="quiet"
                aria-label={`Undo leaving out ${column}`}
                disabled={reread.isPending}
                onClick={() => reread.mutate({ ignore: ignore.filter((other) => other !== column) })}
              >
                Undo
              </Button>
            )}
          </li>
        ))}
        <More count={unused.length} />
      </ul>
      {reread.error && <FailureNotice failure={reread.error} />}
    </Fold>
  )
}

function RowsByFile({ files }: { files: FileRows[] }) {
  const empty = files.filter(({ usable }) => usable === 0)
  return (
    <Fold
      title={`Rows from ${plural(files.length, 'file')}`}
      note={empty.length > 0 ? `No usable row in ${plural(empty.length, 'file')}` : undefined}
      icon={empty.length > 0 ? <TriangleAlert className="caution" /> : <Info className="muted" />}
      open={empty.length > 0 || files.length <= MAX_OPEN}
    >
      <ul className="tally" tabIndex={0} aria-label="Rows from each file">
        {[...empty, ...files.filter(({ usable }) => usable > 0)].slice(0, MAX_SHOWN).map((each, index) => (
          <li key={index} className="row wrap">
            <span className="grow">{each.file}</span>
            <span className={each.usable === 0 ? 'caution figures' : 'muted figures'}>
              {formatCount(each.usable)} of {plural(each.rows, 'row')} usable
            </span>
          </li>
        ))}
        <More count={files.length} />
      </ul>
    </Fold>
  )
}

/** Names the columns and keys that give nothing to the rows, and counts the usable rows of each file. */
export function AccountingView({ dataset, found: { unused, files } }: { dataset: Dataset; found: Accounting }) {
  return (
    <>
      {unused.length > 0 && <UnusedColumns dataset={dataset} unused={unused} />}
      {files.length > 1 && <RowsByFile files={files} />}
    </>
  )
}
