import type { Results } from '@contract/results'
import type { Run } from '@contract/run'
import { useQuery } from '@tanstack/react-query'
import { X } from 'lucide-react'
import { useState } from 'react'
import { Button } from '../../components/Button'
import { formatCount, plural } from '../../components/format'
import { Notice } from '../../components/Notice'
import { Loaded } from '../../components/Page'
import { MixUp } from './Confusions'
import { correct, placeKey, useCorrections } from './corrections'
import { Name } from './Name'
import { resultsQuery, type RowFilter } from './queries'
import { rowsWording, wording } from './wording'
import { WrongRow } from './WrongRow'

const PAGE = 10

function RowList({ run, results }: { run: string; results: Results }) {
  const [count, setCount] = useState(PAGE)
  const corrected = new Map(useCorrections(run).map(({ place, answer }) => [placeKey(place), answer]))
  const { wrong, wrong_rows } = results
  const shown = wrong.slice(0, count)
  if (wrong.length === 0) return <Notice tone="success" title="Every held-out reply matches its answer." />
  return (
    <>
      <ul className="list">
        {shown.map((row) => (
          <WrongRow
            key={placeKey(row.place)}
            {...{ row, results }}
            answer={corrected.get(placeKey(row.place)) ?? row.answer}
            onCorrect={(answer) => correct(run, row, answer)}
          />
        ))}
      </ul>
      <div className="row wrap">
        {shown.length < wrong.length && (
          <Button data-repeats onClick={() => setCount(count + 2 * PAGE)}>
            Show more rows
          </Button>
        )}
        <span className="muted figures" role="status">
          {shown.length < wrong_rows && `${formatCount(shown.length)} of `}
          {plural(wrong_rows, 'row')}
          {shown.length === wrong.length && wrong.length < wrong_rows && '. No more are listed here.'}
        </span>
      </div>
    </>
  )
}

interface WrongRowsProps {
  run: Run
  results: Results
  filter: RowFilter | undefined
  onClearFilter: () => void
}

/** The rows that the model did worst on: all of them, or those of one label or one mix-up. */
export function WrongRows({ run, results, filter, onClearFilter }: WrongRowsProps) {
  const query = useQuery(resultsQuery(run, filter))
  return (
    <>
      {results.wrong_rows > 0 && <p className="muted">{rowsWording(results).rowsLead}</p>}
      {filter && (
        <div className="row wrap row-filter">
          <span className="grow">
            Only {'label' in filter ? <Name className="strong" text={filter.label} /> : <MixUp {...filter.confusion} />}
          </span>
          <Button variant="quiet" icon={X} onClick={onClearFilter}>
            Show every {wording[results.kind].className}
          </Button>
        </div>
      )}
      <Loaded query={query}>
        {(found) => found && <RowList key={JSON.stringify(filter)} run={run.run} results={found} />}
      </Loaded>
    </>
  )
}
