import type { EarlierConfig } from '@contract/agent'
import { useMutation, useQuery } from '@tanstack/react-query'
import { Server } from 'lucide-react'
import { useState } from 'react'
import { call } from '../../api/connection'
import { choosePath } from '../../api/files'
import { Button } from '../../components/Button'
import { Choice } from '../../components/Choice'
import { FailureNotice } from '../../components/Notice'
import { Loaded, Section } from '../../components/Page'
import { formatDateTime, plural } from '../../components/format'
import { builtInQuery, chooseConfig } from './agent-draft'

const PLACEHOLDER = '{\n  "mcpServers": {\n    "notes": { "command": "npx", "args": ["…"] }\n  }\n}'

/** The text may hold API keys, so the host keeps it in a private file, and the browser's storage never sees it. */
function Paste({ unfinished }: { unfinished: string }) {
  const [text, setText] = useState(unfinished)
  const example = useQuery(builtInQuery).data?.mcp_config
  // Mutations of one scope run in order, so the latest text is the one that stays.
  const scope = { id: 'mcp text' }
  const keeping = useMutation({ scope, mutationFn: (typed: string) => call('mcp.keep', { text: typed }) })
  const saving = useMutation({
    scope,
    mutationFn: () => call('mcp.save', { text }),
    onSuccess: ({ path }) => chooseConfig({ mcp_config: path }),
  })
  const chooseFile = async () => chooseConfig({ mcp_config: (await choosePath('config')) ?? undefined })
  const error = saving.error ?? keeping.error

  return (
    <Section title="Your MCP configuration">
      <textarea
        className="input code"
        rows={6}
        aria-label="MCP configuration"
        placeholder={PLACEHOLDER}
        spellCheck={false}
        value={text}
        onChange={({ target }) => {
          setText(target.value)
          keeping.mutate(target.value)
        }}
      />
      {error && <FailureNotice failure={error} />}
      <div className="row wrap">
        <Button disabled={!text.trim()} busy={saving.isPending} onClick={() => saving.mutate()}>
          Use this configuration
        </Button>
        <Button onClick={() => void chooseFile()}>Choose a file…</Button>
        <span className="grow" />
        <Button variant="quiet" disabled={!example} onClick={() => chooseConfig({ mcp_config: example })}>
          Try the example server
        </Button>
      </div>
    </Section>
  )
}

function Earlier({ config: { fields, servers, used_at } }: { config: EarlierConfig }) {
  const facts = [
    servers.map(({ starts }) => starts).join('; '),
    fields.tools && `${plural(fields.tools.length, 'tool')} on`,
    formatDateTime(used_at),
  ]
  return (
    <Choice
      icon={Server}
      name={servers.map(({ name }) => name).join(', ')}
      text={facts.filter(Boolean).join(' · ')}
      onClick={() => chooseConfig(fields)}
    />
  )
}

/** Takes a pasted configuration, a file, the example, or one that was used before. */
export function ChooseConfig() {
  // A cached answer would bring back older text than the host has.
  const query = useQuery({ queryKey: ['mcp list'], queryFn: () => call('mcp.list', {}), gcTime: 0 })
  return (
    <Loaded query={query}>
      {({ configs, unfinished }) => (
        <>
          <Paste unfinished={unfinished} />
          {configs.length > 0 && (
            <Section title="Servers used before">
              <div className="list">
                {configs.map((config) => (
                  <Earlier key={config.fields.mcp_config} config={config} />
                ))}
              </div>
            </Section>
          )}
        </>
      )}
    </Loaded>
  )
}
