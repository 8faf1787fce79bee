import { useStore } from '../../api/store'
import { Button } from '../../components/Button'
import { Notice } from '../../components/Notice'
import { draft } from '../wizard/draft'
import { returnToAgent } from './agent-draft'

/** Offers the way back to an agent's set-up, while the wizard is being used for something else. */
export function ShelvedAgent() {
  const { agent, shelved } = useStore(draft)
  if (agent || !shelved) return null
  return (
    <Notice tone="info" title="Your agent's environment, tasks and settings are kept.">
      <Button onClick={() => returnToAgent(shelved)}>Back to the agent</Button>
    </Notice>
  )
}
