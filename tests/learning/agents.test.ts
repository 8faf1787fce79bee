import { test } from 'vitest'
import { expectAgentToLearn } from '../support/agent-learning'
import { openRuns } from '../support/runs'

const runs = await openRuns()

test.each([{ loss: 'gspo' }, { loss: 'minirl' }, { method: 'agent_dpo', round_tasks: 2, beta: 0.5 }])(
  'an agent learns in a TypeScript environment: %o',
  (changes) => expectAgentToLearn(runs, changes),
)
