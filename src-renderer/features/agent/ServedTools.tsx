/** Asks the servers for their tools, and keeps the draft's choice of tools in step with the answer. */
import type { ServedTool } from '@contract/agent'
import { queryOptions, useQuery } from '@tanstack/react-query'
import type { ReactNode } from 'react'
import { call } from '../../api/connection'
import { queryClient } from '../../api/queries'
import { Button, Spinner } from '../../components/Button'
import { FailureNotice, Notice } from '../../components/Notice'
import { draft } from '../wizard/draft'
import { reviewQuery } from './Consent'
import { changeAgent } from './agent-draft'

/** Switches the read-only tools on if none were chosen yet, and drops those that are gone. Returns their names. */
function updateChoice(path: string, served: ServedTool[]): string[] {
  const { mcp_config, tools, mcp_reset } = draft.get().agent?.fields ?? {}
  if (mcp_config !== path) return []
  const isServed = (name: string) => served.some((tool) => tool.name === name)
  changeAgent({
    tools: tools?.filter(isServed) ?? served.filter(({ read_only }) => read_only).map(({ name }) => name),
    mcp_reset: mcp_reset && isServed(mcp_reset) ? mcp_reset : undefined,
  })
  return [...new Set([...(tools ?? []), ...(mcp_reset ? [mcp_reset] : [])])].filter((name) => !isServed(name))
}

export const toolsQuery = (path: string) =>
  queryOptions({
    queryKey: ['mcp tools', path],
    async queryFn({ signal }) {
      const { tools } = await call('mcp.tools', { path }, { signal })
      return { tools, gone: updateChoice(path, tools) }
    },
    // Listing the tools starts the servers, so a change of focus must not do it again.
    staleTime: Infinity,
  })

interface ServedToolsProps {
  path: string
  /** Whether to ask the servers again, even if their tools are known. */
  fresh?: boolean
  children: (tools: ServedTool[]) => ReactNode
}

/** Renders the servers' tools. Until they come, it says what it is waiting for, or why the servers did not start. */
export function ServedTools({ path, fresh, children }: ServedToolsProps) {
  const query = useQuery({ ...toolsQuery(path), refetchOnMount: fresh ? 'always' : true })
  const names = useQuery(reviewQuery({ path })).data?.servers.map(({ name }) => name)
  if (query.isFetching) {
    return (
      <div className="card row loose" role="status">
        <Spinner />
        <span className="grow lines">
          <span className="strong">Waiting for {names?.join(', ') ?? 'the servers'} to start</span>
          <span className="muted">A server may have to be downloaded first. Each gets two minutes to answer.</span>
        </span>
        <Button onClick={() => void queryClient.cancelQueries(toolsQuery(path))}>Cancel</Button>
      </div>
    )
  }
  if (query.error) return <FailureNotice failure={query.error} onRetry={query.refetch} />
  if (!query.data) {
    return (
      <Notice tone="info" title="The servers were stopped before they had listed their tools.">
        <Button onClick={() => void query.refetch()}>Start them again</Button>
      </Notice>
    )
  }
  const { tools, gone } = query.data
  return (
    <>
      {gone.length > 0 && (
        <Notice tone="warning" title={`Switched off, because no server offers it any more: ${gone.join(', ')}.`} />
      )}
      {children(tools)}
    </>
  )
}
