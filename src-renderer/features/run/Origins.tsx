import { methods } from '@contract/methods'
import { Recipe } from '@contract/recipe'
import type { RoleModel } from '@contract/roles'
import { parseRunName, type Run } from '@contract/run'
import { traitsOf } from '@contract/run-kinds'
import { useQuery } from '@tanstack/react-query'
import { ChevronRight } from 'lucide-react'
import { Fragment } from 'react'
import { runsQuery } from '../../api/queries'
import { links } from '../../api/route'

/** One box of the drawing. `run` is set if it is a run that still exists. */
interface Origin {
  name: string
  caption: string
  run?: string
}

const ofModel = (name: string): Origin => ({ name, caption: 'Base model' })
const ofRun = ({ run, name, recipe }: Run): Origin => ({ run, name, caption: methods[recipe.method].label })

/** What a run started from, earliest first: its model, and the stages that led to it. */
function startOf({ recipe, model_name }: Run, runs: Run[]): Origin[] {
  if (recipe.from === undefined) return traitsOf(recipe).hasLanguageModel ? [ofModel(model_name)] : []
  const parent = runs.find(({ run }) => run === parseRunName(recipe.from!).id)
  return parent ? [...startOf(parent, runs), ofRun(parent)] : [{ name: 'A deleted run', caption: 'Earlier stage' }]
}

/** Where the weights that have a role came from. The last box is named after the role. */
function chainOf({ role, run: id, model_name }: RoleModel, runs: Run[]): Origin[] {
  const caption = Recipe.shape[role].meta()!.title!
  const source = runs.find(({ run }) => run === id)
  return source ? [...startOf(source, runs), { ...ofRun(source), caption }] : [{ name: model_name, caption }]
}

function Box({ name, caption, run, isCurrent }: Origin & { isCurrent?: boolean }) {
  return (
    <span className="origin lines" aria-current={isCurrent ? 'step' : undefined}>
      {run && !isCurrent ? (
        <a className="clip" href={links.run(run)}>
          {name}
        </a>
      ) : (
        <span className="clip strong">{name}</span>
      )}
      <span className="muted small">{caption}</span>
    </span>
  )
}

/** Draws where a run's models came from, with a row for each. Renders nothing if it used only a base model. */
export function Origins({ run }: { run: Run }) {
  const runs = useQuery(runsQuery).data
  if (!runs || (run.recipe.from === undefined && run.roles.length === 0)) return null
  const chains = [startOf(run, runs), ...run.roles.map((used) => chainOf(used, runs))]
  return (
    <nav aria-label="Stages" className="row wrap origins">
      <ul className="stack snug">
        {chains.map((chain, row) => (
          <li key={row} className="row wrap">
            {chain.map((origin, index) => (
              <Fragment key={index}>
                {index > 0 && <ChevronRight className="muted" />}
                <Box {...origin} />
              </Fragment>
            ))}
          </li>
        ))}
      </ul>
      <ChevronRight className="muted" />
      <Box {...ofRun(run)} isCurrent />
    </nav>
  )
}
