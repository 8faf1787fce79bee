import { isAgent, isPreference } from '@contract/methods'
import type { Run, RunDetail } from '@contract/run'
import { ChevronRight, Layers } from 'lucide-react'
import { links, navigate } from '../../api/route'
import { useStore } from '../../api/store'
import { Button } from '../../components/Button'
import { methodWords } from '../../components/methods'
import { agentOf } from '../agent/choice'
import { beginFineTuning } from '../forecast/choice'
import { draft, updateDraft } from '../wizard/draft'
import { chooseDataset } from '../wizard/intake'

/** The runs that led to this one. Nothing for a run that began from a model. */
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
          <a href={links.run(stage.run)}>{stage.name}</a> {methodWords[stage.method].name} <ChevronRight />
        </span>
      ))}
      <span className="row" aria-current="step">
        <span className="named">{run.name}</span> {methodWords[run.recipe.method].name}
      </span>
    </nav>
  )
}

/** Whether the wizard is waiting to train an agent on from this run. */
export function useIsWarmStart({ run, status }: Run): boolean {
  const { agent, from, warmStart } = useStore(draft)
  return agent !== null && from === run && warmStart === run && (status === 'finished' || status === 'stopped')
}

/** Opens the wizard on a next stage. The data that is dropped there decides its method. */
export function ContinueButton({ run }: { run: RunDetail }) {
  if (useIsWarmStart(run)) return null
  if (run.recipe.method === 'forecast') {
    const fineTune = () => {
      beginFineTuning(run)
      navigate(links.wizard)
    }
    return (
      <Button icon={Layers} onClick={fineTune}>
        Fine-tune further ahead
      </Button>
    )
  }
  const begin = () => {
    chooseDataset(null)
    // What suited the last method, such as its learning rate, may not suit the next.
    updateDraft({
      from: run.run,
      agent: agentOf(run.recipe),
      step: isAgent(run.recipe.method) ? 'environment' : 'data',
      settings: {},
    })
    navigate(links.wizard)
  }
  const { method } = run.recipe
  return (
    <Button icon={Layers} onClick={begin}>
      {method === 'text'
        ? 'Continue with examples'
        : isPreference(method) || isAgent(method)
          ? 'Continue training'
          : 'Continue with preferences'}
    </Button>
  )
}
