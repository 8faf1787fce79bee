import type { TaskRow } from '@contract/dataset'
import { useMutation } from '@tanstack/react-query'
import { Trash2 } from 'lucide-react'
import { call } from '../../api/connection'
import { datasetsQuery, queryClient } from '../../api/queries'
import { Button, IconButton } from '../../components/Button'
import { FailureNotice } from '../../components/Notice'
import { plural } from '../../components/format'
import { type Draft, updateDraft } from '../wizard/draft'
import { chooseDataset } from '../wizard/import-data'
import { formatCalls, parseCalls } from './calls'

type Row = Draft['tasks'][number]

const columns = { prompt: 'Request', calls: 'Calls that meet it, one to a line', answer: 'Answer' }

export const blankRow: Row = { prompt: '', calls: '', answer: '' }

export function toRow({ prompt, calls, answer = '' }: TaskRow): Row {
  return { prompt: prompt.at(-1)!.content, calls: formatCalls(calls) ?? '', answer }
}

function toTask({ prompt, calls, answer }: Row): TaskRow {
  const expected = parseCalls(calls)!
  return {
    prompt: [{ role: 'user', content: prompt.trim() }],
    ...(expected.length > 0 && { calls: expected }),
    ...(answer.trim() !== '' && { answer: answer.trim() }),
  }
}

const faultsOf = (row: Row) => ({ prompt: row.prompt.trim() === '', calls: !parseCalls(row.calls), answer: false })

/** An editable table of the draft's tasks, with a button that saves them as a dataset. */
export function TaskTable({ rows }: { rows: Row[] }) {
  const saving = useMutation({
    async mutationFn() {
      const { dataset } = await call('tasks.save', { tasks: rows.map(toTask) })
      await queryClient.invalidateQueries(datasetsQuery)
      chooseDataset(dataset)
    },
  })
  const isValid = rows.every((row) => !Object.values(faultsOf(row)).includes(true))
  const keys = Object.keys(columns) as (keyof Row)[]

  return (
    <>
      <table className="tasks">
        <thead>
          <tr>
            {keys.map((key) => (
              <th key={key}>{columns[key]}</th>
            ))}
            <td />
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={index}>
              {keys.map((key) => (
                <td key={key}>
                  <textarea
                    className={key === 'calls' ? 'input code' : 'input'}
                    rows={1}
                    aria-label={`${columns[key]}, task ${index + 1}`}
                    aria-invalid={faultsOf(row)[key]}
                    value={row[key]}
                    onChange={({ target }) => updateDraft({ tasks: rows.with(index, { ...row, [key]: target.value }) })}
                  />
                </td>
              ))}
              <td>
                <IconButton
                  label={`Delete task ${index + 1}`}
                  icon={Trash2}
                  onClick={() => updateDraft({ tasks: rows.toSpliced(index, 1) })}
                />
              </td>
            </tr>
          ))}
        </tbody>
      </table>
      {saving.error && <FailureNotice failure={saving.error} />}
      <div className="row spread">
        <span className="muted small">
          Each task needs a request. Write a call as <code>name {'{"argument": "value"}'}</code>. The calls are its warm
          start too.
        </span>
        <Button variant="primary" disabled={!isValid} busy={saving.isPending} onClick={() => saving.mutate()}>
          Use {plural(rows.length, 'task')}
        </Button>
      </div>
    </>
  )
}
