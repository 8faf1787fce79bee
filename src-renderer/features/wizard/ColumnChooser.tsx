import { keepPreviousData, useQuery } from '@tanstack/react-query'
import { useStore } from '../../api/store'
import { Button } from '../../components/Button'
import { Notice } from '../../components/Notice'
import { Loaded, PageHeader, Section } from '../../components/Page'
import { ReadingTask } from '../dataset/ReadingTask'
import { ColumnFields } from './ColumnFields'
import { HeaderChoice } from './HeaderChoice'
import { StepFooter } from './StepFooter'
import {
  allChosen,
  chosenFor,
  firstPicks,
  type FoundColumns,
  isOptional,
  type Picks,
  readingFor,
  rowKinds,
} from './column-picks'
import { answerImport, columnsQuery, importPath, importTask, type Source, sourceToMap } from './import-data'

function cancel(): void {
  importTask.reset()
  sourceToMap.set(null)
}

function Examples({ columns, chosen }: { columns: FoundColumns['columns']; chosen: number[] }) {
  return (
    <Section title="Some values of each column">
      <ul className="columns">
        {columns.map(({ name, examples }, index) => (
          <li key={index} className="card" data-chosen={chosen.includes(index + 1)}>
            <p className="strong clip">{name || `Column ${index + 1}`}</p>
            {examples.map((example, row) => (
              <p key={row} className="muted small clip" dir="auto" title={example}>
                {example}
              </p>
            ))}
            {examples.length === 0 && <p className="caution small">Its first rows are empty.</p>}
          </li>
        ))}
      </ul>
    </Section>
  )
}

/** `isStale` is true while `found` still holds the columns under another header row. */
function Chooser({ source, found, isStale }: { source: Source; found: FoundColumns; isStale: boolean }) {
  const working = useStore(importTask).status === 'working'
  const picks = source.picks ?? firstPicks(source, found)
  const pick = (change: Partial<Picks>) => sourceToMap.set({ ...source, picks: { ...picks, ...change } })
  const chosen = allChosen(picks)
  const repeated = new Set(chosen).size < chosen.length
  const isComplete =
    rowKinds[picks.kind].fields.every((field) => isOptional(picks, field) || chosenFor(picks, field).length > 0) &&
    chosen.every((number) => number <= found.columns.length)
  const reading = isComplete && !repeated && !isStale ? readingFor(picks, source, found) : undefined
  const isReady = reading && (picks.kind !== 'message' || reading.assistant)

  return (
    <>
      <ColumnFields {...{ found, picks }} onChange={pick} />
      {repeated && <Notice tone="warning" title="One column is chosen twice. Each part needs its own." />}
      <Examples columns={found.columns} chosen={chosen} />
      <StepFooter>
        <Button onClick={cancel}>Cancel</Button>
        <Button
          variant="primary"
          busy={working}
          disabled={!isReady}
          onClick={() => importPath({ ...source, picks, ...reading })}
        >
          Use these columns
        </Button>
      </StepFooter>
    </>
  )
}

/** Asks which sheet of a file to read, which row is its header, and which of its columns holds each field. */
export function ColumnChooser({ source }: { source: Source }) {
  const found = useQuery({ ...columnsQuery(source), placeholderData: keepPreviousData })
  const reading = useStore(importTask)
  const { name, path, more_data, kind, replaces } = source
  const { sheets = [], columns = [], first_rows, header_row } = found.data ?? {}
  const isSheetOpen = sheets.length > 1 && columns.length === 0 && !first_rows
  // The names change with the header, so only picks that the user made, which go by number, carry over.
  const chooseHeader = (line: number) => {
    importTask.reset()
    sourceToMap.set({ ...source, header_row: line, map: undefined, ignore: undefined })
  }
  return (
    <>
      <PageHeader
        title={isSheetOpen ? 'Which sheet has the examples?' : 'Which column is which?'}
        lead={isSheetOpen ? `${name} has several.` : `Say where the prompts and the answers are in ${name}.`}
      />
      {/* Unrecognised column names are not the user's mistake, so show a notice instead of an error. */}
      {reading.status === 'failed' && reading.failure.code === 'bad_data' && !source.map ? (
        !isSheetOpen && <Notice tone="info" title={reading.failure.message} />
      ) : (
        <ReadingTask task={importTask} onAnswer={answerImport} />
      )}
      {sheets.length > 1 && (
        <div className="row wrap" role="group" aria-label="Sheets">
          <span className="strong">Sheet</span>
          {sheets.map((sheet) => (
            <Button
              key={sheet}
              variant={sheet === source.sheet ? 'primary' : 'plain'}
              aria-pressed={sheet === source.sheet}
              onClick={() => importPath({ name, path, more_data, kind, replaces, sheet })}
            >
              {sheet}
            </Button>
          ))}
        </div>
      )}
      {first_rows && <HeaderChoice rows={first_rows} line={source.header_row ?? header_row} onChange={chooseHeader} />}
      <Loaded query={found}>
        {(data) => columns.length > 0 && <Chooser source={source} found={data} isStale={found.isPlaceholderData} />}
      </Loaded>
      {columns.length === 0 && (
        <StepFooter>
          <Button onClick={cancel}>Cancel</Button>
        </StepFooter>
      )}
    </>
  )
}
