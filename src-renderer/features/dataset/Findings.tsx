import type { Calls } from '@contract/channels'
import type { DataReport } from '@contract/data-report'
import { type Dataset, describeRow } from '@contract/dataset'
import type { Input } from '@contract/protocol'
import { useQuery } from '@tanstack/react-query'
import { useState } from 'react'
import type { Progress } from '@contract/progress'
import { call } from '../../api/connection'
import { queryClient } from '../../api/queries'
import { Button } from '../../components/Button'
import { Fold } from '../../components/Fold'
import { formatCount, formatPercent, plural } from '../../components/format'
import { glossary } from '../../components/glossary'
import { FailureNotice, Notice } from '../../components/Notice'
import { Figure, Section } from '../../components/Page'
import { ProgressView } from '../../components/Progress'
import { Rejections } from '../../components/Rejections'
import { Term } from '../../components/Tip'
import { AccountingView } from './Accounting'
import { Histogram } from './Histogram'
import { Questions } from './Questions'
import { SaveRejected } from './SaveRejected'

function Repeats({
  list,
  title,
  note,
  verb,
}: {
  list: DataReport['leaks']
  title: string
  note: string
  verb: string
}) {
  if (list.count === 0) return null
  return (
    <Fold title={title} note={note}>
      <ul className="rejections" tabIndex={0} aria-label={title}>
        {list.first.map((repeat, index) => (
          <li key={index}>
            <span className="muted figures">{describeRow(repeat)}</span>
            <span>
              {verb} {describeRow(repeat.of).replace('R', 'r')}
            </span>
          </li>
        ))}
      </ul>
    </Fold>
  )
}

/** Tokenizes the whole dataset and reports its token counts, lengths, duplicates and train/held-out leaks. */
export function Findings({ dataset, input }: { dataset: Dataset; input: Input<Calls['datasets.report']> }) {
  const [progress, setProgress] = useState<Progress | null>(null)
  const queryKey = ['report', input]
  const { data, error, isFetching, refetch } = useQuery({
    queryKey,
    queryFn: ({ signal }) => call('datasets.report', input, { signal, onUpdate: setProgress }),
    staleTime: Infinity,
    refetchOnWindowFocus: false,
  })
  if (isFetching) {
    return (
      <div className="card row loose">
        <ProgressView progress={progress} waiting="Counting tokens" />
        <Button onClick={() => void queryClient.cancelQueries({ queryKey })}>Cancel</Button>
      </div>
    )
  }
  if (error) return <FailureNotice failure={error} onRetry={refetch} />
  if (!data) {
    return (
      <Notice tone="info" title="The tokens have not been counted.">
        <Button onClick={() => void refetch()}>Count them</Button>
      </Notice>
    )
  }

  const { usable, tokens, duplicates, leaks, rejected } = data
  return (
    <>
      <div className="stack snug">
        <dl className="figure-row">
          <Figure
            label="Usable rows"
            value={formatCount(usable)}
            note={data.held_out > 0 && `${formatCount(data.held_out)} held out`}
          />
          {!!data.pictures && <Figure label="Pictures" value={formatCount(data.pictures)} />}
          <Figure
            label={<Term means={glossary.token}>Tokens</Term>}
            value={formatCount(tokens.total)}
            note={`${formatPercent(tokens.trained / (tokens.total || 1))} trained`}
          />
          <Figure label="Cut short" value={formatCount(data.truncated)} />
          <Figure label="Duplicates" value={formatCount(duplicates.count)} />
          <Figure
            label={<Term means="Held-out rows that ask what a training row asks.">Leaks</Term>}
            value={formatCount(leaks.count)}
          />
        </dl>
        <Questions dataset={dataset} questions={data.questions} />
        {data.notes.map((note) => (
          <Notice key={note} tone="info" title={note} />
        ))}
        <AccountingView dataset={dataset} found={data} />
        <Rejections count={rejected.count} rejected={rejected.first}>
          <SaveRejected source={input} />
        </Rejections>
        <Repeats
          list={duplicates}
          title={plural(duplicates.count, 'duplicate')}
          note="Cleaning can leave them out"
          verb="It repeats"
        />
        <Repeats
          list={leaks}
          title={plural(leaks.count, 'leak')}
          note="They flatter the held-out score"
          verb="It is held out, and asks the same as"
        />
      </div>
      {usable > 0 && (
        <Section title="Lengths, in tokens">
          <Histogram report={data} />
        </Section>
      )}
    </>
  )
}
