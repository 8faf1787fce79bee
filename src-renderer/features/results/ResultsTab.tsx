import './results.css'
import type { Results } from '@contract/results'
import { isActive, type Run } from '@contract/run'
import { shortRunAdvice } from '@contract/short-run'
import { useQuery } from '@tanstack/react-query'
import { FileInput } from 'lucide-react'
import { useRef, useState } from 'react'
import { links } from '../../api/route'
import { Notice, Prose } from '../../components/Notice'
import { Loaded, Section } from '../../components/Page'
import { viewOf } from '../../components/run-kinds'
import { isGraded } from '../../components/task-score'
import { ClassScores } from './ClassScores'
import { Confusions } from './Confusions'
import { CorrectionsBar } from './CorrectionsBar'
import { Coverage } from './Coverage'
import { NoResults } from './NoResults'
import { resultsQuery, type RowFilter } from './queries'
import { Scores } from './Scores'
import { rowsWording, wording } from './wording'
import { WrongRows } from './WrongRows'

/** The result in a sentence, what qualifies it, and the ways on from it. */
function Summary({ run, results }: { run: Run; results: Results }) {
  const { tryIt } = viewOf(run.recipe)
  // A finished run opens on this tab, so the warnings of the Training tab would otherwise go unseen.
  const warnings = [...run.warnings, shortRunAdvice(run.recipe, run.steps) ?? []].flat()
  return (
    <div className="stack snug">
      <div className="card stack snug summary">
        <p className="sentence">{results.sentence}</p>
        {results.notes.length > 0 && (
          <ul className="stack tighter muted">
            {results.notes.map((note) => (
              <li key={note}>
                <Prose text={note} />
              </li>
            ))}
          </ul>
        )}
        <div className="row wrap">
          <a className="button primary" href={links.run(run.run, 'use')}>
            <FileInput />
            {wording[results.kind].next}
          </a>
          <a className="button plain" href={links.run(run.run, tryIt.tab)}>
            <tryIt.icon />
            {tryIt.long}
          </a>
        </div>
      </div>
      {warnings.map((warning) => (
        <Notice key={warning} tone="warning" title={warning} />
      ))}
    </div>
  )
}

function ResultsView({ run, results }: { run: Run; results: Results }) {
  const [filter, setFilter] = useState<RowFilter>()
  const rows = useRef<HTMLDivElement>(null)
  const showRows = (next?: RowFilter) => {
    setFilter(next)
    rows.current!.focus({ preventScroll: true })
    rows.current!.scrollIntoView()
  }
  return (
    <div className="stack results">
      <Summary {...{ run, results }} />
      <Scores results={results} />
      <ClassScores results={results} onChoose={showRows} />
      <Confusions confusions={results.confusions} onChoose={showRows} />
      {!isGraded(results.after) && <Coverage results={results} />}
      <div ref={rows} className="wrong-rows" tabIndex={-1}>
        <Section title={rowsWording(results).rowsTitle}>
          <WrongRows {...{ run, results, filter }} onClearFilter={() => showRows()} />
        </Section>
      </div>
      <CorrectionsBar run={run} kind={results.kind} />
    </div>
  )
}

/** Answers "does it do my task now?" for a run, from its scores on the held-out rows. */
export function ResultsTab({ run }: { run: Run }) {
  const hasEnded = !isActive(run.status)
  const query = useQuery({ ...resultsQuery(run), enabled: hasEnded })
  if (!hasEnded) return <NoResults run={run} />
  return (
    <Loaded query={query}>
      {(results) => (results ? <ResultsView {...{ run, results }} /> : <NoResults run={run} />)}
    </Loaded>
  )
}
