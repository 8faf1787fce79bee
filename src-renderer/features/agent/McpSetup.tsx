import type { McpReview } from '@contract/agent'
import { useMutation, useQuery } from '@tanstack/react-query'
import { call } from '../../api/connection'
import { choosePath } from '../../api/files'
import { queryClient } from '../../api/queries'
import { Store, useStore } from '../../api/store'
import { Button } from '../../components/Button'
import { FailureNotice } from '../../components/Notice'
import { Loaded, Section } from '../../components/Page'
import { type AgentDraft, updateDraft } from '../wizard/draft'
import { Tools } from './Tools'
import { builtInQuery } from './agent-draft'

const PLACEHOLDER = '{\n  "mcpServers": {\n    "notes": { "command": "npx", "args": ["…"] }\n  }\n}'

/** The pasted configuration. It may contain API keys, so it is not saved to browser storage with the draft. */
const pasted = new Store('')

/** Selects a configuration file and clears the other MCP fields, which applied only to the previous one. */
const chooseConfig = (mcp_config: string | null | undefined) =>
  updateDraft({ agent: { kind: 'mcp', fields: mcp_config ? { mcp_config } : {} } })

function Paste() {
  const text = useStore(pasted)
  const example = useQuery(builtInQuery).data?.mcp_config
  const saving = useMutation({
    mutationFn: () => call('mcp.save', { text }),
    onSuccess: ({ path }) => chooseConfig(path),
  })
  return (
    <Section title="Your MCP configuration">
      <textarea
        className="input code"
        rows={6}
        aria-label="MCP configuration"
        placeholder={PLACEHOLDER}
        spellCheck={false}
        value={text}
        onChange={({ target }) => pasted.set(target.value)}
      />
      {saving.error && <FailureNotice failure={saving.error} />}
      <div className="row wrap">
        <Button disabled={!text.trim()} busy={saving.isPending} onClick={() => saving.mutate()}>
          Use this configuration
        </Button>
        <Button onClick={() => void choosePath('config').then(chooseConfig)}>Choose a file…</Button>
        <span className="grow" />
        <Button variant="quiet" disabled={!example} onClick={() => chooseConfig(example)}>
          Try the example server
        </Button>
      </div>
    </Section>
  )
}

function Servers({ path, launches }: { path: string; launches: McpReview }) {
  const agreeing = useMutation({
    mutationFn: () => call('mcp.review', { path, approve: launches.servers }),
    onSuccess: (reviewed) => queryClient.setQueryData(['mcp review', path], reviewed),
  })
  return (
    <div className="list">
      {launches.servers.map(({ name, starts, folder }) => (
        <div key={name} className="item">
          <span className="strong">{name}</span>
          <span className="grow lines">
            <code>{starts}</code>
            {folder && <span className="muted small">in {folder}</span>}
          </span>
        </div>
      ))}
      {!launches.approved && (
        <div className="item">
          <span className="grow muted">
            Nothing has been started yet. A command runs with all your rights, so go on only if you trust it.
          </span>
          <Button variant="primary" busy={agreeing.isPending} onClick={() => agreeing.mutate()}>
            Agree and start
          </Button>
        </div>
      )}
      {agreeing.error && <FailureNotice failure={agreeing.error} />}
    </div>
  )
}

/** Asks for an MCP configuration, then for approval to start its servers, and then which tools to enable. */
export function McpSetup({ fields }: { fields: AgentDraft['fields'] }) {
  const path = fields.mcp_config
  const review = useQuery({
    queryKey: ['mcp review', path],
    queryFn: () => call('mcp.review', { path: path! }),
    enabled: !!path,
  })
  if (!path) return <Paste />
  const change = (
    <Button variant="quiet" onClick={() => chooseConfig(null)}>
      Change
    </Button>
  )
  return (
    <>
      <Section title="What will be started or contacted" aside={change}>
        <Loaded query={review}>{(launches) => <Servers path={path} launches={launches} />}</Loaded>
      </Section>
      {review.data?.approved && <Tools path={path} fields={fields} />}
    </>
  )
}
