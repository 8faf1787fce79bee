import type { ColumnField, ColumnMap, Columns, DataKind } from '@contract/dataset'
import { useQuery } from '@tanstack/react-query'
import { useState } from 'react'
import { useStore } from '../../api/store'
import { Button } from '../../components/Button'
import { Checkboxes } from '../../components/Checkboxes'
import { Notice } from '../../components/Notice'
import { Loaded, PageHeader, Section } from '../../components/Page'
import { TaskView } from '../../components/Progress'
import { FieldChoice, isOptional, numbersOf } from './ColumnFields'
import { StepFooter } from './StepFooter'
import { columnsQuery, importPath, importTask, type Source, sourceToMap } from './import-data'

type RowKind = DataKind | 'message'

const kinds: Record<RowKind, { holds: string; fields: ColumnField[] }> = {
  chat: { holds: 'A prompt and its answer', fields: ['prompt', 'answer', 'system', 'reasoning'] },
  message: { holds: 'One message of a conversation', fields: ['conversation', 'role', 'message', 'order'] },
  pairs: { holds: 'A better and a worse answer', fields: ['prompt', 'chosen', 'rejected', 'system'] },
  labelled: { holds: 'An answer rated good or bad', fields: ['prompt', 'answer', 'label', 'system'] },
  text: { holds: 'Plain text', fields: ['text'] },
  tasks: { holds: 'A task for an agent', fields: ['prompt', 'system'] },
}

function cancel(): void {
  importTask.reset()
  sourceToMap.set(null)
}

/**
 * If exactly two columns contain sentences, guesses that they are the prompt and the answer. The user still confirms
 * the guess.
 */
function guessMap(columns: Columns['columns']): ColumnMap {
  const [prompt, answer, ...others] = columns.flatMap(({ examples }, index) =>
    examples.some((example) => /\p{L}\S* \S+ \S*\p{L}/u.test(example)) ? index + 1 : [],
  )
  return prompt && answer && others.length === 0 ? { prompt, answer } : {}
}

function Chooser({ source, columns }: { source: Source; columns: Columns['columns'] }) {
  const working = useStore(importTask).status === 'working'
  const [kind, setKind] = useState<RowKind>(source.map?.conversation ? 'message' : (source.kind ?? 'chat'))
  const [picked, pick] = useState<ColumnMap>(source.map ?? guessMap(columns))
  const [named, name] = useState(source.assistant ?? [])
  const { fields } = kinds[kind]
  const chosenFor = (field: ColumnField) => numbersOf(picked[field], columns).filter(Boolean)
  const chosen = fields.flatMap(chosenFor)
  const repeated = new Set(chosen).size < chosen.length
  const speakers = kind === 'message' ? columns[(chosenFor('role')[0] ?? 0) - 1]?.values : undefined
  const assistant = speakers?.filter((speaker) => named.includes(speaker))
  const isReady =
    fields.every((field) => isOptional(field) || chosenFor(field).length > 0) && !repeated && assistant?.length !== 0

  function use(): void {
    const entries = fields
      .map((field) => [field, chosenFor(field)] as const)
      .filter(([, numbers]) => numbers.length > 0)
    importPath({
      ...source,
      assistant,
      map: Object.fromEntries(entries.map(([field, numbers]) => [field, numbers.length > 1 ? numbers : numbers[0]])),
    })
  }

  return (
    <>
      {columns.length > 0 && (
        <div className="column-fields">
          <div className="stack tighter whole-row">
            <label className="strong" htmlFor="row-kind">
              Each row holds
            </label>
            <select
              id="row-kind"
              className="input compact"
              value={kind}
              onChange={({ target }) => setKind(target.value as RowKind)}
            >
              {Object.entries(kinds).map(([value, { holds }]) => (
                <option key={value} value={value}>
                  {holds}
                </option>
              ))}
            </select>
          </div>
          {fields.map((field) => (
            <FieldChoice
              key={field}
              field={field}
              columns={columns}
              numbers={numbersOf(picked[field], columns)}
              onChange={(numbers) => pick({ ...picked, [field]: numbers })}
            />
          ))}
          {speakers && (
            <div className="stack tighter whole-row" role="group" aria-labelledby="speakers">
              <span className="strong" id="speakers">
                Whose messages should it learn to write?
              </span>
              <div className="row wrap">
                <Checkboxes all={speakers} chosen={named} label={(speaker) => speaker} onChange={name} />
              </div>
            </div>
          )}
        </div>
      )}
      {repeated && <Notice tone="warning" title="One column is chosen twice. Each part needs its own." />}
      {columns.length > 0 && (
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
      )}
      <StepFooter>
        <Button onClick={cancel}>Cancel</Button>
        {columns.length > 0 && (
          <Button variant="primary" busy={working} disabled={!isReady} onClick={use}>
            Use these columns
          </Button>
        )}
      </StepFooter>
    </>
  )
}

/** Asks which sheet of a file to read, and which of its columns holds each field. */
export function ColumnChooser({ source }: { source: Source }) {
  const found = useQuery(columnsQuery(source))
  const reading = useStore(importTask)
  const sheets = found.data?.sheets ?? []
  const isSheetOpen = found.data?.columns.length === 0
  return (
    <>
      <PageHeader
        title={isSheetOpen ? 'Which sheet has the examples?' : 'Which column is which?'}
        lead={
          isSheetOpen ? `${source.name} has several.` : `Say where the prompts and the answers are in ${source.name}.`
        }
      />
      {/* Unrecognised column names are not the user's mistake, so show a notice instead of an error. */}
      {reading.status === 'failed' && reading.failure.code === 'bad_data' && !source.map ? (
        !isSheetOpen && <Notice tone="info" title={reading.failure.message} />
      ) : (
        <TaskView task={importTask} waiting="Reading the file" />
      )}
      {sheets.length > 1 && (
        <div className="row wrap" role="group" aria-label="Sheets">
          <span className="strong">Sheet</span>
          {sheets.map((sheet) => (
            <Button
              key={sheet}
              variant={sheet === source.sheet ? 'primary' : 'plain'}
              aria-pressed={sheet === source.sheet}
              onClick={() => importPath({ ...source, sheet, map: undefined, assistant: undefined })}
            >
              {sheet}
            </Button>
          ))}
        </div>
      )}
      <Loaded query={found}>{({ columns }) => <Chooser key={source.sheet} source={source} columns={columns} />}</Loaded>
    </>
  )
}
