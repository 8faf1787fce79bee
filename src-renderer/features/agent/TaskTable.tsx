import type { ServedTool } from '@contract/agent'
import type { TaskRow } from '@contract/dataset'
import { keepPreviousData, useMutation, useQuery } from '@tanstack/react-query'
import { Trash2 } from 'lucide-react'
import { Fragment } from 'react'
import { call } from '../../api/connection'
import { datasetsQuery, queryClient } from '../../api/queries'
import { useStore } from '../../api/store'
import { Button, IconButton } from '../../components/Button'
import { FailureNotice } from '../../components/Notice'
import { plural } from '../../components/format'
import { type Draft, draft, updateDraft } from '../wizard/draft'
import { chooseDataset } from '../wizard/import-data'
import { ToolSchemas } from './ToolSchemas'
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

const isUnscored = ({ calls, answer }: Row) => calls.trim() === '' && answer.trim() === ''

/** What keeps a row from being a task, by the column to mend. `problem` is what the tools' schemas say of its calls. */
function faultsOf(row: Row, problem: string | undefined, hasJudge: boolean): Record<keyof Row, string | undefined> {
  return {
    prompt: row.prompt.trim() === '' ? 'Write its request.' : undefined,
    calls: parseCalls(row.calls) ? problem : 'Write each call as a name and then its arguments in JSON.',
    answer: isUnscored(row) && !hasJudge ? 'Give it a call or an answer, so that an attempt can be scored.' : undefined,
  }
}

/** Edits the recipe's `judge`, which is the only way to score a task that has nothing but a request. */
function JudgeField() {
  const { settings } = useStore(draft)
  return (
    <label className="row">
      <span className="muted small fixed">Or name a judge for tasks with no call and no answer</span>
      <input
        className="input grow"
        placeholder="A model, or an OpenAI-compatible address"
        value={settings.judge ?? ''}
        onChange={({ target }) => updateDraft({ settings: { ...settings, judge: target.value } })}
      />
    </label>
  )
}

/** An editable table of the draft's tasks, with a button that saves them as a dataset once they fit the tools. */
export function TaskTable({ rows, tools, enabled }: { rows: Row[]; tools: ServedTool[]; enabled: string[] }) {
  const hasJudge = !!useStore(draft).settings.judge?.trim()
  const asked = { calls: rows.map(({ calls }) => parseCalls(calls) ?? []), tools, enabled }
  const check = useQuery({
    queryKey: ['task check', asked],
    queryFn: () => call('tasks.check', asked),
    placeholderData: keepPreviousData,
    gcTime: 0,
  })
  const findings = check.data?.findings ?? []
  const faults = rows.map((row, index) => faultsOf(row, findings[index]?.problem, hasJudge))
  const notes = faults.map((found, index) => Object.values(found).filter(Boolean).join(' ') || findings[index]?.warning)
  const saving = useMutation({
    async mutationFn() {
      const { dataset } = await call('tasks.save', { tasks: rows.map(toTask) })
      await queryClient.invalidateQueries(datasetsQuery)
      chooseDataset(dataset)
    },
  })
  const isValid =
    check.isSuccess && !check.isPlaceholderData && faults.every((found) => !Object.values(found).some(Boolean))
  const keys = Object.keys(columns) as (keyof Row)[]

  return (
    <>
      <ToolSchemas tools={tools.filter(({ name }) => enabled.includes(name))} />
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
            <Fragment key={index}>
              <tr>
                {keys.map((key) => (
                  <td key={key}>
                    <textarea
                      className={key === 'calls' ? 'input code' : 'input'}
                      rows={1}
                      aria-label={`${columns[key]}, task ${index + 1}`}
                      aria-invalid={faults[index]![key] !== undefined}
                      value={row[key]}
                      onChange={({ target }) =>
                        updateDraft({ tasks: rows.with(index, { ...row, [key]: target.value }) })
                      }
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
              {notes[index] && (
                <tr>
                  <td colSpan={keys.length} className="caution small" aria-live="polite">
                    {notes[index]}
                  </td>
                </tr>
              )}
            </Fragment>
          ))}
        </tbody>
      </table>
      {rows.some(isUnscored) && <JudgeField />}
      {check.error && <FailureNotice failure={check.error} onRetry={check.refetch} />}
      {saving.error && <FailureNotice failure={saving.error} />}
      <div className="row spread">
        <span className="muted small">
          Write a call as <code>name {'{"argument": "value"}'}</code>. The calls are its warm start too.
        </span>
        <Button variant="primary" disabled={!isValid} busy={saving.isPending} onClick={() => saving.mutate()}>
          Use {plural(rows.length, 'task')}
        </Button>
      </div>
    </>
  )
}
