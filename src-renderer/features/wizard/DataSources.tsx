import type { Dataset } from '@contract/dataset'
import { defaultMethodFor, methods } from '@contract/methods'
import { useQuery } from '@tanstack/react-query'
import { Bot, ChevronRight, FileText, FolderOpen, Server, Sparkles, Upload, Waves } from 'lucide-react'
import { useRef } from 'react'
import { desktop } from '../../api/connection'
import { choosePath, fileName } from '../../api/files'
import { samplesQuery } from '../../api/queries'
import { links } from '../../api/route'
import { Button } from '../../components/Button'
import { Choice } from '../../components/Choice'
import { Empty, Section } from '../../components/Page'
import { formatDateTime, plural } from '../../components/format'
import { TaskSources } from '../agent/TaskSources'
import { beginAgent } from '../agent/agent-draft'
import { HubDataset } from './HubDataset'
import type { AgentDraft } from './draft'
import { chooseDataset, importFiles, importPath, importSimulation } from './import-data'

async function browse(wanted: 'data' | 'datasets' = 'data'): Promise<void> {
  const path = await choosePath(wanted)
  if (path) importPath({ name: fileName(path), path })
}

/** Every way to give the wizard its data. `DropTarget` handles the actual drop, anywhere on the window. */
export function DataSources({ agent, datasets }: { agent: AgentDraft | null; datasets: Dataset[] }) {
  const input = useRef<HTMLInputElement>(null)
  const samples = useQuery(samplesQuery).data ?? []
  const recent = datasets
    .filter((dataset) => !samples.some(({ name }) => name === dataset.name))
    .toSorted((a, b) => b.created_at.localeCompare(a.created_at))
    .slice(0, 4)

  return (
    <>
      <div className="drop-zone">
        <Empty
          icon={Upload}
          title="Drop a file here"
          text={
            agent
              ? 'CSV, JSON or JSON Lines, with a prompt in each row, and usually its answer.'
              : 'A spreadsheet, CSV, JSON, Parquet or text for a language model. NetCDF, HDF5 or NumPy for a forecaster.'
          }
        >
          <Button variant="primary" onClick={() => (desktop ? void browse() : input.current!.click())}>
            Choose a file…
          </Button>
          {!desktop && (
            <Button icon={Server} onClick={() => void browse()}>
              Choose on the server…
            </Button>
          )}
          {!agent && (
            <Button icon={FolderOpen} onClick={() => void browse('datasets')}>
              Choose a folder…
            </Button>
          )}
        </Empty>
        <input
          ref={input}
          type="file"
          multiple
          hidden
          onChange={({ target }) => {
            importFiles([...(target.files ?? [])])
            // Clear the input, or choosing the same file again after fixing it would not fire a change event.
            target.value = ''
          }}
        />
      </div>

      <HubDataset />

      {agent ? (
        <TaskSources agent={agent} />
      ) : (
        <Section title="No file yet? Try one of these">
          <div className="list">
            {samples.map(({ name, description, path }) => (
              <Choice
                key={path}
                icon={Sparkles}
                name={name}
                text={description}
                onClick={() => importPath({ name, path })}
              />
            ))}
            <Choice
              icon={Bot}
              name="Train an agent"
              text="It learns by trial and error: to use your MCP tools, do sums, or mend code."
              onClick={() => beginAgent('mcp')}
            />
            <Choice
              icon={Waves}
              name="Forecast a simulated flow"
              text="Turbulence that carries a tracer. It is simulated on this computer."
              onClick={importSimulation}
            />
          </div>
        </Section>
      )}

      {recent.length > 0 && (
        <Section
          title="Used before"
          aside={
            <a className="link" href={links.datasets}>
              All datasets
            </a>
          }
        >
          <div className="list">
            {recent.map((dataset) => (
              <button key={dataset.id} className="item" onClick={() => chooseDataset(dataset)}>
                <FileText className="muted" />
                <span className="grow clip strong">{dataset.name}</span>
                <span className="muted">
                  {plural(dataset.usable, methods[defaultMethodFor(dataset.kind)].rowName)} ·{' '}
                  {formatDateTime(dataset.created_at)}
                </span>
                <ChevronRight className="muted" />
              </button>
            ))}
          </div>
        </Section>
      )}
    </>
  )
}
