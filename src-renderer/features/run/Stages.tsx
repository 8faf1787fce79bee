/** The controls with which a finished run offers its next stages. Each sets the wizard's draft up, and opens it. */
import { isRewardModel, Method, methods, type RunKindName } from '@contract/methods'
import { rolesOf } from '@contract/recipe-rules'
import type { Run, RunDetail } from '@contract/run'
import { runKindName } from '@contract/run-kinds'
import { Layers } from 'lucide-react'
import { links, navigate } from '../../api/route'
import { useStore } from '../../api/store'
import { Button } from '../../components/Button'
import { agentOf } from '../agent/agent-draft'
import { beginFineTuning } from '../forecast/grid-draft'
import { type Draft, draft, updateDraft } from '../wizard/draft'
import { chooseDataset } from '../wizard/import-data'

/** Whether this run is a completed warm start from which the wizard's draft is waiting to train an agent. */
export function useIsWarmStart({ run, status }: Run): boolean {
  const { agent, from, warmStart } = useStore(draft)
  return agent !== null && from === run && warmStart === run && (status === 'finished' || status === 'stopped')
}

function beginLanguageStage(change: Partial<Draft>): void {
  // An agent that is being set up is shelved first, while the draft still has its tasks.
  updateDraft({ agent: null })
  chooseDataset(null)
  // Clear the settings, because those for the previous method, such as its learning rate, may not suit the next.
  updateDraft({ step: 'data', settings: {}, ...change })
}

/** Sets the wizard's draft up to continue a run. The data that is chosen there decides the stage's method. */
const continueRun: Record<RunKindName, (run: Run) => void> = {
  offline: ({ run }) => beginLanguageStage({ from: run }),
  rl({ run, recipe }) {
    const roles = rolesOf(recipe).map((role) => [role, recipe[role]!] as const)
    const settings = roles.length > 0 ? { method: recipe.method, ...Object.fromEntries(roles) } : {}
    beginLanguageStage({ from: run, agent: agentOf(recipe), step: 'environment', settings })
  },
  forecast: beginFineTuning,
}

/** The model to improve is the one that the reward model was made from. */
function practiseAgainst({ run, lineage, model_id }: RunDetail): void {
  const from = lineage.findLast(({ method }) => !isRewardModel(method))?.run ?? null
  beginLanguageStage({ from, model: model_id, agent: { kind: 'none', fields: {} }, settings: { reward_model: run } })
}

export function ContinueButton({ run }: { run: RunDetail }) {
  const { method } = run.recipe
  if (useIsWarmStart(run)) return null
  const begin = () => {
    if (isRewardModel(method)) practiseAgainst(run)
    else continueRun[runKindName(run.recipe)](run)
    navigate(links.wizard)
  }
  return (
    <Button icon={Layers} onClick={begin}>
      {methods[method].nextStage}
    </Button>
  )
}

/** Offers a reward model as the next stage of a run that has learnt from conversations. */
export function RewardModelLink({ run }: { run: Run }) {
  const { status, recipe } = run
  if (useIsWarmStart(run) || status !== 'finished' || methods[recipe.method].data !== 'chat') return null
  const settings = { method: Method.options.find(isRewardModel)!, tuning: 'lora' }
  return (
    <a className="link" href={links.wizard} onClick={() => beginLanguageStage({ from: run.run, settings })}>
      Train a reward model from it
    </a>
  )
}
