import type { ServedTool } from '@contract/agent'
import { FolderOpen, RefreshCw, X } from 'lucide-react'
import { Switch } from 'radix-ui'
import { choosePath } from '../../api/files'
import { queryClient } from '../../api/queries'
import { Button, IconButton } from '../../components/Button'
import { Notice } from '../../components/Notice'
import { Section } from '../../components/Page'
import type { AgentDraft } from '../wizard/draft'
import { ServedTools, toolsQuery } from './ServedTools'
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

interface ServerToolsProps {
  server: string
  tools: ServedTool[]
  isOn: (tool: ServedTool) => boolean
  set: (tools: ServedTool[], on: boolean) => void
}

function ServerTools({ server, tools, isOn, set }: ServerToolsProps) {
  const count = tools.filter(isOn).length
  return (
    <div className="list" role="group" aria-label={`Tools of ${server}`}>
      <div className="item">
        <span className="strong clip">{server}</span>
        <span className="grow muted small figures">
          {count} of {tools.length} on
        </span>
        <Button variant="quiet" disabled={count === 0} onClick={() => set(tools, false)}>
          Switch all off
        </Button>
      </div>
      {tools.map((tool) => (
        <label key={tool.name} className="item">
          <Switch.Root
            className="switch"
            aria-label={tool.name}
            checked={isOn(tool)}
            onCheckedChange={(on) => set([tool], on)}
          >
            <Switch.Thumb />
          </Switch.Root>
          <code className="strong fixed">{tool.name}</code>
          <span className="grow muted clip" title={tool.description}>
            {tool.description}
          </span>
          {!tool.read_only && <span className="caution small fixed">May change things</span>}
        </label>
      ))}
    </div>
  )
}

function ToolSwitches({ path, tools, fields }: { path: string; tools: ServedTool[]; fields: Fields }) {
  const isOn = ({ name }: ServedTool) => fields.tools?.includes(name) === true
  const set = (changed: ServedTool[], on: boolean) =>
    changeAgent({ tools: tools.filter((tool) => (changed.includes(tool) ? on : isOn(tool))).map(({ name }) => name) })
  const servers = [...new Set(tools.map(({ server }) => server))]
  const aside = (
    <span className="row">
      <span className="muted small">A small model learns best with a few</span>
      {servers.length > 1 && (
        <Button variant="quiet" disabled={!tools.some(isOn)} onClick={() => set(tools, false)}>
          Switch every tool off
        </Button>
      )}
      <IconButton
        label="List the tools again"
        icon={RefreshCw}
        onClick={() => void queryClient.refetchQueries(toolsQuery(path))}
      />
    </span>
  )

  return (
    <>
      <Section title="Tools that it may use" aside={aside}>
        {tools.length === 0 && <Notice tone="warning" title="These servers offer no tools." />}
        {servers.map((server) => (
          <ServerTools key={server} {...{ server, isOn, set }} tools={tools.filter((tool) => tool.server === server)} />
        ))}
      </Section>
      {(fields.mcp_folder || fields.mcp_reset || tools.some((tool) => isOn(tool) && !tool.read_only)) && (
        <ResetOptions tools={tools} fields={fields} />
      )}
    </>
  )
}

/** Lists each server's tools with a switch for each. Only the read-only tools are enabled at first. */
export function Tools({ path, fields }: { path: string; fields: Fields }) {
  return (
    <ServedTools path={path} fresh>
      {(tools) => <ToolSwitches {...{ path, tools, fields }} />}
    </ServedTools>
  )
}
