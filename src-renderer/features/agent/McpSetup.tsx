import { useQuery } from '@tanstack/react-query'
import { Button } from '../../components/Button'
import { Loaded, Section } from '../../components/Page'
import type { AgentDraft } from '../wizard/draft'
import { ChooseConfig } from './ChooseConfig'
import { ConsentList, reviewQuery } from './Consent'
import { Tools } from './Tools'
import { chooseConfig } from './agent-draft'

const CAUTION = 'Nothing has been started yet. A command runs with all your rights, so go on only if you trust it.'

function Servers({ path, fields }: { path: string; fields: AgentDraft['fields'] }) {
  const query = useQuery(reviewQuery({ path }))
  const change = (
    <Button variant="quiet" onClick={() => chooseConfig({})}>
      Change
    </Button>
  )
  return (
    <>
      <Section title="What will be started or contacted" aside={change}>
        <Loaded query={query}>
          {(review) => <ConsentList asked={{ path }} review={review} caution={CAUTION} verb="Agree and start" />}
        </Loaded>
      </Section>
      {query.data?.approved && <Tools path={path} fields={fields} />}
    </>
  )
}

/** Asks for an MCP configuration, then for approval to start its servers, and then which tools to enable. */
export function McpSetup({ fields }: { fields: AgentDraft['fields'] }) {
  return fields.mcp_config ? <Servers path={fields.mcp_config} fields={fields} /> : <ChooseConfig />
}
