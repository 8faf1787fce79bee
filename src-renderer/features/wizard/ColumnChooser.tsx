import type { ColumnMap } from '@contract/dataset'
import { useQuery } from '@tanstack/react-query'
import { useState } from 'react'
import { useStore } from '../../api/store'
import { Button } from '../../components/Button'
import { Notice } from '../../components/Notice'
import { Loaded, PageHeader, Section } from '../../components/Page'
import { TaskView } from '../../components/Progress'
import { columnsQuery, intake, mapping, type Source, takePath } from './intake'
import { StepFooter } from './StepFooter'

type Field = keyof ColumnMap

const fields: { field: Field; label: string; help: string }[] = [
  { field: 'prompt', label: 'Prompt', help: 'What a person would ask.' },
  { field: 'answer', label: 'Answer', help: 'What the model should say.' },
  { field: 'system', label: 'Instructions', help: 'A system prompt. Optional.' },
]

function cancel(): void {
  intake.reset()
  mapping.set(null)
}

export function ColumnChooser({ source }: { source: Source }) {
  const columns = useQuery(columnsQuery(source.path))
  const reading = useStore(intake)
  const [map, setMap] = useState<ColumnMap>(source.map ?? {})
  const chosen = Object.values(map)
  const repeated = new Set(chosen).size < chosen.length

  // Columns are chosen by number, because two can share a name.
  const choose = (field: Field, number: number) => {
    const others = Object.fromEntries(Object.entries(map).filter(([key]) => key !== field))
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
              {fields.map(({ field, label, help }) => (
                <div key={field} className="stack tighter">
                  <label className="strong" htmlFor={`column-${field}`}>
                    {label}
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
                  <span className="muted small">{help}</span>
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
          disabled={!map.prompt || !map.answer || repeated}
          onClick={() => takePath({ ...source, map })}
        >
          Use these columns
        </Button>
      </StepFooter>
    </>
  )
}
