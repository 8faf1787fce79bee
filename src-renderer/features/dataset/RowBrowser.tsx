import type { Calls } from '@contract/channels'
import type { ShownRow } from '@contract/data-report'
import { describeRow } from '@contract/dataset'
import type { Input } from '@contract/protocol'
import { keepPreviousData, useQuery } from '@tanstack/react-query'
import { ChevronLeft, ChevronRight } from 'lucide-react'
import { useState } from 'react'
import { call } from '../../api/connection'
import { IconButton } from '../../components/Button'
import { plural } from '../../components/format'
import { Loaded, Section } from '../../components/Page'
import { marksInWords } from '../../components/Pictures'
import { RowParts } from '../wizard/RowPreview'

const PAGE_ROWS = 10

function Row({ row, asTokens }: { row: ShownRow; asTokens: boolean }) {
  const lengths = row.examples.map(({ tokens }) => plural(tokens, 'token')).join(' and ')
  return (
    <li className="example">
      <p className="muted small figures">
        {[describeRow(row), lengths, row.truncated && 'cut short'].filter(Boolean).join(' · ')}
        {row.problem && <span className="caution"> · Left out: {row.problem}</span>}
      </p>
      {asTokens && row.examples.length > 0 ? (
        row.examples.map(({ spans, unwanted }, index) => (
          <pre key={index} className="tokens" data-unwanted={unwanted}>
            {spans.map(({ text, trained }, at) => (trained ? <mark key={at}>{text}</mark> : marksInWords(text)))}
          </pre>
        ))
      ) : (
        <RowParts row={row.content} />
      )}
    </li>
  )
}

export function RowBrowser({ input }: { input: Omit<Input<Calls['datasets.rows']>, 'skip' | 'count'> }) {
  const [page, setPage] = useState(0)
  const [asTokens, setAsTokens] = useState(false)
  const rows = useQuery({
    queryKey: ['rows', input, page],
    // Request one extra row to find out whether there is a next page.
    queryFn: async ({ signal }) =>
      (await call('datasets.rows', { ...input, skip: page * PAGE_ROWS, count: PAGE_ROWS + 1 }, { signal })).rows,
    staleTime: Infinity,
    placeholderData: keepPreviousData,
  })
  const controls = (
    <span className="row">
      <label className="row tick">
        <input
          type="checkbox"
          checked={asTokens}
          disabled={!input.model}
          onChange={({ target }) => setAsTokens(target.checked)}
        />
        As the model sees them
      </label>
      <IconButton
        data-repeats
        label="Earlier rows"
        icon={ChevronLeft}
        disabled={page === 0}
        onClick={() => setPage(page - 1)}
      />
      <IconButton
        data-repeats
        label="Later rows"
        icon={ChevronRight}
        busy={rows.isPlaceholderData}
        disabled={(rows.data?.length ?? 0) <= PAGE_ROWS}
        onClick={() => setPage(page + 1)}
      />
    </span>
  )
  return (
    <Section title="Rows, with what is trained highlighted" aside={controls}>
      <Loaded query={rows}>
        {(shown) => (
          <ol className="list">
            {shown.slice(0, PAGE_ROWS).map((row, index) => (
              <Row key={index} row={row} asTokens={asTokens} />
            ))}
          </ol>
        )}
      </Loaded>
    </Section>
  )
}
