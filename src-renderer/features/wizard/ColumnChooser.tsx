import type { ColumnField, ColumnMap, DataKind } from '@contract/dataset'
import { useQuery } from '@tanstack/react-query'
import { useState } from 'react'
import { useStore } from '../../api/store'
import { Button } from '../../components/Button'
import { Notice } from '../../components/Notice'
import { Loaded, PageHeader, Section } from '../../components/Page'
import { TaskView } from '../../components/Progress'
import { columnsQuery, intake, mapping, type Source, takePath } from './intake'
import { StepFooter } from './StepFooter'

const about: Record<ColumnField, { label: string; help: string }> = {
  prompt: { label: 'Prompt', help: 'What a person would ask.' },
  answer: { label: 'Answer', help: 'What the model should say.' },
  chosen: { label: 'Better answer', help: 'The one that was chosen.' },
  rejected: { label: 'Worse answer', help: 'The one that was rejected.' },
  label: { label: 'Rating', help: 'True for a good answer, false for a bad one.' },
  text: { label: 'Text', help: 'What the model should write like.' },
  system: { label: 'Instructions', help: 'A system prompt. Optional.' },
}

const kinds: Record<DataKind, { holds: string; fields: ColumnField[] }> = {
  chat: { holds: 'A prompt and its answer', fields: ['prompt', 'answer', 'system'] },
  pairs: { holds: 'A better and a worse answer', fields: ['prompt', 'chosen', 'rejected', 'system'] },
  labelled: { holds: 'An answer rated good or bad', fields: ['prompt', 'answer', 'label', 'system'] },
  text: { holds: 'Plain text', fields: ['text'] },
  tasks: { holds: 'A task for an agent', fields: ['prompt', 'system'] },
}

function cancel(): void {
  intake.reset()
  mapping.set(null)
}

export function ColumnChooser({ source }: { source: Source }) {
  const columns = useQuery(columnsQuery(source.path))
  const reading = useStore(intake)
  const [kind, setKind] = useState(source.kind ?? 'chat')
  const [picked, setMap] = useState<ColumnMap>(source.map ?? {})
  const { fields } = kinds[kind]
  const map: ColumnMap = Object.fromEntries(
    fields.filter((field) => picked[field]).map((field) => [field, picked[field]]),
  )
  const chosen = Object.values(map)
  const repeated = new Set(chosen).size < chosen.length

  // Columns are chosen by number, because two can share a name.
  const choose = (field: ColumnField, number: number) => {
    const others = Object.fromEntries(Object.entries(picked).filter(([key]) => key !== field))
    setMap(number ? { ...others, [field]: number } : others)
  }

  return (
    <>
      <PageHeader
        title="Which column is which?"
        lead={`Say where the prompts and the answers are in ${source.name}.`}
      />
      {/* Columns with unknown names are no fault of the person's, so that is not shown as an error. */}
      {reading.status === 'failed' && reading.failure.code === 'bad_data' && !source.map ? (
        <Notice tone="info" title={reading.failure.message} />
      ) : (
        <TaskView task={intake} waiting="Reading the file" />
      )}
      <Loaded query={columns}>
        {(found) => (
          <>
            <div className="column-fields">
              <div className="stack tighter whole-row">
                <label className="strong" htmlFor="row-kind">
                  Each row holds
                </label>
                <select
                  id="row-kind"
                  className="input compact"
                  value={kind}
                  onChange={({ target }) => setKind(target.value as DataKind)}
                >
                  {Object.entries(kinds).map(([value, { holds }]) => (
                    <option key={value} value={value}>
                      {holds}
                    </option>
                  ))}
                </select>
              </div>
              {fields.map((field) => (
                <div key={field} className="stack tighter">
                  <label className="strong" htmlFor={`column-${field}`}>
                    {about[field].label}
                  </label>
                  <select
                    id={`column-${field}`}
                    className="input"
                    value={
                      typeof map[field] === 'string'
                        ? found.findIndex(({ name }) => name === map[field]) + 1
                        : (map[field] ?? 0)
                    }
                    onChange={(event) => choose(field, Number(event.target.value))}
                  >
                    <option value={0}>{field === 'system' ? 'None' : 'Choose a column'}</option>
                    {found.map(({ name }, index) => (
                      <option key={index} value={index + 1}>
                        {name || `Column ${index + 1}`}
                      </option>
                    ))}
                  </select>
                  <span className="muted small">{about[field].help}</span>
                </div>
              ))}
            </div>
            {repeated && <Notice tone="warning" title="One column is chosen twice. Each part needs its own." />}
            <Section title="Some values of each column">
              <ul className="columns">
                {found.map(({ name, examples }, index) => (
                  <li key={index} className="card" data-chosen={chosen.includes(index + 1) || chosen.includes(name)}>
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
          </>
        )}
      </Loaded>
      <StepFooter>
        <Button onClick={cancel}>Cancel</Button>
        <Button
          variant="primary"
          busy={reading.status === 'working'}
          disabled={fields.some((field) => field !== 'system' && !map[field]) || repeated}
          onClick={() => takePath({ ...source, map })}
        >
          Use these columns
        </Button>
      </StepFooter>
    </>
  )
}
