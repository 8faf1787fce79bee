import { useQuery } from '@tanstack/react-query'
import { useState } from 'react'
import { call } from '../../api/connection'
import { modelsQuery } from '../../api/queries'
import { useStore } from '../../api/store'
import { Task } from '../../api/task'
import { Button } from '../../components/Button'
import { Section } from '../../components/Page'
import { TaskView } from '../../components/Progress'
import { type AgentDraft, draft, updateDraft } from '../wizard/draft'
import { blankRow, TaskTable, toRow } from './TaskTable'
import { environmentFields } from './agent-draft'

const COUNT = 20
const drafting = new Task<unknown>()

/** Lets the user write tasks for their MCP tools, or have a model generate drafts to edit. */
export function Drafting({ agent }: { agent: AgentDraft }) {
  const models = useQuery(modelsQuery).data ?? []
  const rows = useStore(draft).tasks
  const working = useStore(drafting).status === 'working'
  const [model, setModel] = useState('')
  const [remote, setRemote] = useState({ author: '', author_model: '' })
  const author = model
    ? { author: model }
    : { author: remote.author.trim(), author_model: remote.author_model.trim() || undefined }

  const start = () =>
    drafting.start(async (options) => {
      const recipe = { ...environmentFields(agent), seed: rows.length }
      const { tasks } = await call('tasks.draft', { recipe, ...author, count: COUNT }, options)
      updateDraft({ tasks: [...draft.get().tasks, ...tasks.map(toRow)] })
    })
  const field = (key: keyof typeof remote, label: string, placeholder: string) => (
    <input
      className="input grow"
      aria-label={label}
      placeholder={placeholder}
      value={remote[key]}
      onChange={({ target }) => setRemote({ ...remote, [key]: target.value })}
    />
  )

  return (
    <Section title="Or write tasks, or have a model draft them">
      <div className="card stack snug">
        <p className="muted">
          A capable model writes {COUNT} requests for your tools. Their calls are really made, and the results are shown
          to it. Read its drafts before you train on them.
        </p>
        <div className="row wrap">
          <select
            className="input compact"
            aria-label="Drafting model"
            value={model}
            onChange={({ target }) => setModel(target.value)}
          >
            <option value="">OpenAI-compatible address</option>
            {models.map(({ id, name, quant }) => (
              <option key={id} value={id}>
                {name} ({quant})
              </option>
            ))}
          </select>
          {!model && field('author', 'Address', 'http://localhost:11434/v1')}
          {!model && field('author_model', 'Model name', 'Model name')}
          <Button disabled={working || !author.author} onClick={start}>
            Draft tasks
          </Button>
          <Button variant="quiet" onClick={() => updateDraft({ tasks: [...rows, blankRow] })}>
            Write one
          </Button>
        </div>
      </div>
      <TaskView task={drafting} waiting="Starting the servers" />
      {rows.length > 0 && <TaskTable rows={rows} />}
    </Section>
  )
}
