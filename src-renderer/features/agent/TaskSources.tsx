import { Sparkles } from 'lucide-react'
import { Choice } from '../../components/Choice'
import { Section } from '../../components/Page'
import type { AgentDraft } from '../wizard/draft'
import { importPath } from '../wizard/import-data'
import { Drafting } from './Drafting'
import { useBuiltInTasks } from './agent-draft'

/** Offers tasks to a user who has no file of them: the built-in set and, for MCP, writing or generating some. */
export function TaskSources({ agent }: { agent: AgentDraft }) {
  const builtIn = useBuiltInTasks(agent)
  return (
    <>
      {builtIn && (
        <Section title="No file yet? Use the built-in tasks">
          <div className="list">
            <Choice
              icon={Sparkles}
              name={builtIn.name}
              text={builtIn.description}
              onClick={() => importPath(builtIn)}
            />
          </div>
        </Section>
      )}
      {agent.kind === 'mcp' && agent.fields.mcp_config && <Drafting agent={agent} path={agent.fields.mcp_config} />}
    </>
  )
}
