import type { Model } from '@contract/model'
import type { Run } from '@contract/run'
import { Plus, X } from 'lucide-react'
import { choosePath, fileName } from '../../api/files'
import { useStore } from '../../api/store'
import { Button, IconButton } from '../../components/Button'
import { formatDateTime } from '../../components/format'
import { Section } from '../../components/Page'
import { changeSetup, type NamedContender, setup } from './state'

/** The display name of an adapter: the file's name for GGUF, and the folder's name for PEFT. */
const adapterName = (path: string) => fileName(path.replace(/adapter_(model\.safetensors|config\.json)$/, ''))

/** Lists what to compare: the original model, then the chosen system prompt, adapters and runs. */
export function contendersFor(
  model: Model,
  runs: Run[],
  { runs: chosen, adapters, system }: ReturnType<typeof setup.get>,
): NamedContender[] {
  const ticked = runs.filter(({ run }) => chosen.includes(run))
  const isAlone = (name: string) => ticked.filter((run) => run.name === name).length === 1
  return [
    { name: 'Original model', target: model.id },
    ...(system.trim() ? [{ name: 'With instructions', target: model.id, system }] : []),
    ...adapters.map((adapter) => ({ name: adapterName(adapter), target: model.id, adapter })),
    ...ticked.map(({ run, name }) => ({ name: isAlone(name) ? name : `${name} (${run})`, target: run })),
  ]
}

export function Contenders({ model, models, runs }: { model: Model; models: Model[]; runs: Run[] }) {
  const { runs: chosen, adapters, system } = useStore(setup)
  const addAdapter = async () => {
    const path = await choosePath('adapter')
    if (path && !adapters.includes(path)) changeSetup({ adapters: [...adapters, path] })
  }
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
              onChange={({ target }) =>
                changeSetup({ runs: target.checked ? [...chosen, run] : chosen.filter((each) => each !== run) })
              }
            />
            <span className="grow strong clip">{name}</span>
            <span className="muted small clip">
              {model_name} · {formatDateTime(created_at)}
            </span>
          </label>
        ))}
      </div>
    </Section>
  )
}
