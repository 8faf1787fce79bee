import type { ServedTool } from '@contract/agent'
import { useQuery } from '@tanstack/react-query'
import { FolderOpen, X } from 'lucide-react'
import { Switch } from 'radix-ui'
import { useEffect } from 'react'
import { call } from '../../api/connection'
import { choosePath } from '../../api/files'
import { Button, IconButton } from '../../components/Button'
import { Notice } from '../../components/Notice'
import { Loaded, Section } from '../../components/Page'
import type { AgentDraft } from '../wizard/draft'
import { changeAgent } from './agent-draft'

type Fields = AgentDraft['fields']

/** Asks how to undo the tools' side effects between episodes: by copying a folder, or by calling a reset tool. */
function ResetOptions({ tools, fields: { mcp_folder, mcp_reset } }: { tools: ServedTool[]; fields: Fields }) {
  const chooseFolder = async () => changeAgent({ mcp_folder: (await choosePath('workspace')) ?? mcp_folder })
  return (
    <Section title="A fresh start for each attempt">
      {!mcp_folder && !mcp_reset && (
        <Notice
          tone="warning"
          title="The agent will call these tools hundreds of times, with made-up arguments."
          detail="What they change is not undone, unless you choose a way below. Use a test account or a copy of your data."
        />
      )}
      <div className="list">
        <div className="setting">
          <span className="grow lines">
            <span className="strong">Work on a copy of a folder</span>
            <span className="muted small">{mcp_folder ?? 'Choose the folder that the configuration names.'}</span>
          </span>
          {mcp_folder && (
            <IconButton label="Use no copy" icon={X} onClick={() => changeAgent({ mcp_folder: undefined })} />
          )}
          <Button icon={FolderOpen} onClick={() => void chooseFolder()}>
            Choose…
          </Button>
        </div>
        <label className="setting">
          <span className="grow strong">Call a tool that resets the server</span>
          <select
            className="input control"
            value={mcp_reset ?? ''}
            onChange={({ target }) => changeAgent({ mcp_reset: target.value || undefined })}
          >
            <option value="">None</option>
            {tools.map(({ name }) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        </label>
      </div>
    </Section>
  )
}

function ToolSwitches({ tools, fields }: { tools: ServedTool[]; fields: Fields }) {
  const chosen = fields.tools
  useEffect(() => {
    if (!chosen) changeAgent({ tools: tools.filter(({ read_only }) => read_only).map(({ name }) => name) })
  }, [chosen, tools])
  const isOn = (name: string) => chosen?.includes(name) === true
  const set = (tool: string, on: boolean) =>
    changeAgent({ tools: tools.map(({ name }) => name).filter((name) => (name === tool ? on : isOn(name))) })

  return (
    <>
      <Section
        title="Tools that it may use"
        aside={<span className="muted small">A small model learns best with a few</span>}
      >
        {tools.length === 0 && <Notice tone="warning" title="These servers offer no tools." />}
        <div className="list">
          {tools.map(({ name, description, read_only }) => (
            <label key={name} className="item">
              <Switch.Root
                className="switch"
                aria-label={name}
                checked={isOn(name)}
                onCheckedChange={(on) => set(name, on)}
              >
                <Switch.Thumb />
              </Switch.Root>
              <code className="strong fixed">{name}</code>
              <span className="grow muted clip" title={description}>
                {description}
              </span>
              {!read_only && <span className="caution small fixed">May change things</span>}
            </label>
          ))}
        </div>
      </Section>
      {(fields.mcp_folder || fields.mcp_reset || tools.some(({ name, read_only }) => isOn(name) && !read_only)) && (
        <ResetOptions tools={tools} fields={fields} />
      )}
    </>
  )
}

/** Lists the servers' tools with a switch for each. Only the read-only tools are enabled at first. */
export function Tools({ path, fields }: { path: string; fields: Fields }) {
  const query = useQuery({
    queryKey: ['mcp tools', path],
    queryFn: ({ signal }) => call('mcp.tools', { path }, { signal }),
    // Listing the tools starts the MCP servers, so never refetch automatically.
    staleTime: Infinity,
  })
  return <Loaded query={query}>{({ tools }) => <ToolSwitches tools={tools} fields={fields} />}</Loaded>
}
