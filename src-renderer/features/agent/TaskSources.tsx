import { Sparkles } from 'lucide-react'
import { Choice } from '../../components/Choice'
import { Section } from '../../components/Page'
import type { AgentDraft } from '../wizard/draft'
import { takePath } from '../wizard/intake'
import { useBuiltInTasks } from './choice'
import { Drafting } from './Drafting'

/** For a person who has no file of tasks. */
export function TaskSources({ agent }: { agent: AgentDraft }) {
  const builtIn = useBuiltInTasks(agent)
  return (
    <>
      {builtIn && (
        <Section title="No file yet? Use the built-in tasks">
          <div className="list">
            <Choice icon={Sparkles} name={builtIn.name} text={builtIn.description} onClick={() => takePath(builtIn)} />
          </div>
        </Section>
      )}
      {agent.kind === 'mcp' && <Drafting agent={agent} />}
    </>
  )
}
