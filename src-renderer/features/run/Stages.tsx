/** The buttons with which a finished run offers its next stages. Each sets the wizard's draft up, and opens it. */
import { isRewardModel, methods, methodsWhere, type RunKindName } from '@contract/methods'
import { rolesOf } from '@contract/recipe-rules'
import type { Run, RunDetail } from '@contract/run'
import { runKindName } from '@contract/run-kinds'
import { Layers, type LucideIcon, Scale } from 'lucide-react'
import { links, navigate } from '../../api/route'
import { useStore } from '../../api/store'
import { Button } from '../../components/Button'
import { agentOf } from '../agent/agent-draft'
import { beginFineTuning } from '../forecast/grid-draft'
import { type Draft, draft, updateDraft } from '../wizard/draft'
import { chooseDataset } from '../wizard/import-data'

interface NextStage {
  label: string
  icon: LucideIcon
  begin: (run: RunDetail) => void
}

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

const trainRewardModel: NextStage = {
  label: 'Train a reward model',
  icon: Scale,
  begin: ({ run }) =>
    beginLanguageStage({ from: run, settings: { method: methodsWhere((spec) => 'head' in spec)[0]! } }),
}

/** The model to improve is the one that the reward model was made from. */
function practiseAgainst({ run, lineage, model_id }: RunDetail): void {
  const from = lineage.findLast(({ method }) => !isRewardModel(method))?.run ?? null
  beginLanguageStage({ from, model: model_id, agent: { kind: 'none', fields: {} }, settings: { reward_model: run } })
}

function nextStagesOf({ recipe }: Run): NextStage[] {
  const { nextStage: label, data } = methods[recipe.method]
  if (isRewardModel(recipe.method)) return [{ label, icon: Layers, begin: practiseAgainst }]
  const continuing = { label, icon: Layers, begin: continueRun[runKindName(recipe)] }
  return data === 'chat' ? [continuing, trainRewardModel] : [continuing]
}

export function NextStageButtons({ run }: { run: RunDetail }) {
  if (useIsWarmStart(run)) return null
  return nextStagesOf(run).map(({ label, icon, begin }) => {
    const open = () => {
      begin(run)
      navigate(links.wizard)
    }
    return (
      <Button key={label} icon={icon} onClick={open}>
        {label}
      </Button>
    )
  })
}
