import type { Model } from '@contract/model'
import type { Run } from '@contract/run'
import { Plus, X } from 'lucide-react'
import { choosePath } from '../../api/files'
import { useStore } from '../../api/store'
import { Button, IconButton } from '../../components/Button'
import { formatDateTime } from '../../components/format'
import { Section } from '../../components/Page'
import { adapterName, tickedRuns } from './line-up'
import { changeSetup, type NamedContender, setup } from './state'

interface ContendersProps {
  model: Model
  models: Model[]
  runs: Run[]
  originals: NamedContender[]
}

export function Contenders({ model, models, runs, originals }: ContendersProps) {
  const { runs: chosen, adapters, system } = useStore(setup)
  const addAdapter = async () => {
    const path = await choosePath('adapter')
    if (path && !adapters.includes(path)) changeSetup({ adapters: [...adapters, path] })
  }
  // The original model follows the run that was ticked last.
  const tick = (next: string[]) =>
    changeSetup({ runs: next, model: tickedRuns(runs, { runs: next }).at(-1)?.model_id ?? model.id })
  const [original, ...otherOriginals] = originals
  const aside = (
    <Button variant="quiet" icon={Plus} onClick={() => void addAdapter()}>
      An adapter from elsewhere…
    </Button>
  )
  return (
    <Section title="Who answers" aside={aside}>
      <div className="list">
        <div className="item">
          <label className="strong fixed lead" htmlFor="compared-model">
            Original model
          </label>
          <select
            id="compared-model"
            className="input"
            value={model.id}
            onChange={({ target }) => changeSetup({ model: target.value })}
          >
            {models.map(({ id, name, quant }) => (
              <option key={id} value={id}>
                {name} ({quant})
              </option>
            ))}
          </select>
        </div>
        <div className="item">
          <label className="strong fixed lead" htmlFor="compared-system">
            With instructions
          </label>
          <input
            id="compared-system"
            className="input"
            placeholder="A system prompt, to see whether that alone would do"
            value={system}
            onChange={({ target }) => changeSetup({ system: target.value })}
          />
        </div>
        {adapters.map((path) => (
          <div key={path} className="item">
            <span className="grow strong clip" title={path}>
              {adapterName(path)}
            </span>
            <IconButton
              label={`Leave out ${adapterName(path)}`}
              icon={X}
              onClick={() => changeSetup({ adapters: adapters.filter((each) => each !== path) })}
            />
          </div>
        ))}
        {runs.map(({ run, name, model_name, created_at }) => (
          <label key={run} className="item">
            <input
              type="checkbox"
              checked={chosen.includes(run)}
              onChange={({ target }) => tick(target.checked ? [...chosen, run] : chosen.filter((each) => each !== run))}
            />
            <span className="grow strong clip">{name}</span>
            <span className="muted small clip">
              {model_name} · {formatDateTime(created_at)}
            </span>
          </label>
        ))}
      </div>
      {original!.default_system && (
        <p className="muted small clip" title={original!.default_system}>
          The original model gets the run's instructions too: “{original!.default_system}”
        </p>
      )}
      {otherOriginals.length > 0 && (
        <p className="muted small">
          These runs differ in their model or their instructions, so each is set beside its own original. That adds{' '}
          {otherOriginals.map(({ name }) => `“${name}”`).join(' and ')}.
        </p>
      )}
    </Section>
  )
}
