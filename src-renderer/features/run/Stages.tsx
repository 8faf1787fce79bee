import { methods, type RunKindName } from '@contract/methods'
import type { Run, RunDetail } from '@contract/run'
import { runKindName } from '@contract/run-kinds'
import { ChevronRight, Layers } from 'lucide-react'
import { links, navigate } from '../../api/route'
import { useStore } from '../../api/store'
import { Button } from '../../components/Button'
import { agentOf } from '../agent/agent-draft'
import { beginFineTuning } from '../forecast/grid-draft'
import { draft, updateDraft, type WizardStep } from '../wizard/draft'
import { chooseDataset } from '../wizard/import-data'

/** A breadcrumb of the earlier stages that this run continues. Renders nothing if it started from a model. */
export function Lineage({ run }: { run: RunDetail }) {
  if (run.recipe.from === undefined) return null
  return (
    <nav aria-label="Stages" className="row wrap muted lineage">
      <Layers />
      {run.lineage.length === 0 && (
        <span className="row">
          A deleted run <ChevronRight />
        </span>
      )}
      {run.lineage.map((stage) => (
        <span key={stage.run} className="row">
          <a href={links.run(stage.run)}>{stage.name}</a> {methods[stage.method].label} <ChevronRight />
        </span>
      ))}
      <span className="row" aria-current="step">
        <span className="named">{run.name}</span> {methods[run.recipe.method].label}
      </span>
    </nav>
  )
}

/** Whether this run is a completed warm start from which the wizard's draft is waiting to train an agent. */
export function useIsWarmStart({ run, status }: Run): boolean {
  const { agent, from, warmStart } = useStore(draft)
  return agent !== null && from === run && warmStart === run && (status === 'finished' || status === 'stopped')
}

function continueLanguageModel(run: Run, step: WizardStep): void {
  // An agent that is being set up is shelved first, while the draft still has its tasks.
  updateDraft({ agent: null })
  chooseDataset(null)
  // Clear the settings, because those for the previous method, such as its learning rate, may not suit the next.
  updateDraft({ from: run.run, agent: agentOf(run.recipe), step, settings: {} })
}

/** Sets the wizard's draft up to continue a run. */
const beginNextStage: Record<RunKindName, (run: Run) => void> = {
  offline: (run) => continueLanguageModel(run, 'data'),
  rl: (run) => continueLanguageModel(run, 'environment'),
  forecast: beginFineTuning,
}

/** Opens the wizard to continue this run in a new stage. The data chosen there decides the stage's method. */
export function ContinueButton({ run }: { run: RunDetail }) {
  if (useIsWarmStart(run)) return null
  const begin = () => {
    beginNextStage[runKindName(run.recipe)](run)
    navigate(links.wizard)
  }
  return (
    <Button icon={Layers} onClick={begin}>
      {methods[run.recipe.method].nextStage}
    </Button>
  )
}
