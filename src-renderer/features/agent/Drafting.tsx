import { isAddress } from '@contract/mcp'
import { useQuery } from '@tanstack/react-query'
import { useState } from 'react'
import { z } from 'zod'
import { call } from '../../api/connection'
import { modelsQuery, queryClient } from '../../api/queries'
import { SavedStore } from '../../api/saved-store'
import { useStore } from '../../api/store'
import { Task } from '../../api/task'
import { Button } from '../../components/Button'
import { Section } from '../../components/Page'
import { TaskView } from '../../components/Progress'
import { type AgentDraft, draft, updateDraft } from '../wizard/draft'
import { AddressConsent, reviewQuery } from './Consent'
import { ServedTools } from './ServedTools'
import { blankRow, TaskTable, toRow } from './TaskTable'
import { environmentFields } from './agent-draft'

const COUNT = 20
const drafting = new Task<unknown>()

/** The model that drafts: the id of a local one, or else an address and a name. */
const Author = z.object({ model: z.string(), author: z.string(), author_model: z.string() })
const chosenAuthor = new SavedStore('whetstone.author', Author, { model: '', author: '', author_model: '' })

/** Lets the user write tasks for their MCP tools, or have a model generate drafts to edit. */
export function Drafting({ agent, path }: { agent: AgentDraft; path: string }) {
  const models = useQuery(modelsQuery).data ?? []
  const rows = useStore(draft).tasks
  const working = useStore(drafting).status === 'working'
  const chosen = useStore(chosenAuthor)
  const { model, ...remote } = chosen
  const [isAsking, setAsking] = useState(false)
  const author = model
    ? { author: model }
    : { author: remote.author.trim(), author_model: remote.author_model.trim() || undefined }

  const asked = { path, author: author.author }

  const start = () =>
    drafting.start(async (options) => {
      const asks = isAddress(author.author) && !(await queryClient.fetchQuery(reviewQuery(asked))).approved
      setAsking(asks)
      if (asks) return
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
      onChange={({ target }) => chosenAuthor.set({ ...chosen, [key]: target.value })}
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
            onChange={({ target }) => chosenAuthor.set({ ...chosen, model: target.value })}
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
          <Button variant="quiet" data-repeats onClick={() => updateDraft({ tasks: [...rows, blankRow] })}>
            Write one
          </Button>
        </div>
      </div>
      {isAsking && <AddressConsent asked={asked} verb="Agree and draft" onAgreed={start} />}
      <TaskView task={drafting} waiting="Starting the servers" />
      {rows.length > 0 && (
        <ServedTools path={path}>
          {(tools) => <TaskTable rows={rows} tools={tools} enabled={agent.fields.tools ?? []} />}
        </ServedTools>
      )}
    </Section>
  )
}
