import './agent.css'
import { isPromptsOnly } from '@contract/environments'
import { FolderOpen } from 'lucide-react'
import { choosePath } from '../../api/files'
import { Button } from '../../components/Button'
import { Notice } from '../../components/Notice'
import { PageHeader, Section } from '../../components/Page'
import { useRunsFor } from '../wizard/RoleOptions'
import { StepFooter } from '../wizard/StepFooter'
import { type AgentDraft, updateDraft } from '../wizard/draft'
import { McpSetup } from './McpSetup'
import { beginAgent, changeAgent, environmentCards, isReady } from './agent-draft'

function ModuleChooser({ path }: { path: string | undefined }) {
  const choose = async () => changeAgent({ environment: (await choosePath('module')) ?? path })
  return (
    <Section title="The module">
      <div className="card row loose">
        <span className="grow lines">
          <span className="strong">{path ?? 'No file chosen'}</span>
          <span className="muted">
            It runs on this computer with all your rights, so choose only code that you trust.
          </span>
        </span>
        <Button icon={FolderOpen} onClick={() => void choose()}>
          Choose a file…
        </Button>
      </div>
    </Section>
  )
}

export function EnvironmentStep({ agent }: { agent: AgentDraft }) {
  const lacksRewardModel = useRunsFor('reward_model').length === 0 && isPromptsOnly(agent.kind)
  return (
    <>
      <PageHeader
        title="Where should the agent practise?"
        lead="It tries each task several times, and learns from the attempts that went best."
      />
      <div className="environments" role="radiogroup" aria-label="Environment">
        {Object.entries(environmentCards).map(([kind, { name, text }]) => (
          <label key={kind} className="card item">
            <input
              type="radio"
              name="environment"
              checked={kind === agent.kind}
              onChange={() => beginAgent(kind as AgentDraft['kind'])}
            />
            <span className="grow lines">
              <span className="strong">{name}</span>
              <span className="muted small">{text}</span>
            </span>
          </label>
        ))}
      </div>
      {agent.kind === 'mcp' && <McpSetup fields={agent.fields} />}
      {agent.kind === 'module' && <ModuleChooser path={agent.fields.environment} />}
      {lacksRewardModel && (
        <Notice
          tone="info"
          title="You have no reward model yet."
          detail="To make one, train on pairs of a better and a worse answer, with the method `reward`."
        />
      )}
      <StepFooter>
        <Button variant="quiet" onClick={() => updateDraft({ agent: null, dataset: null, step: 'data', settings: {} })}>
          Train on examples instead
        </Button>
        <Button variant="primary" disabled={!isReady(agent)} onClick={() => updateDraft({ step: 'data' })}>
          Continue
        </Button>
      </StepFooter>
    </>
  )
}
