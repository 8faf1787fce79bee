import type { Dataset } from '@contract/dataset'
import { isPromptsOnly } from '@contract/environments'
import { defaultMethodFor, methods } from '@contract/methods'
import { useQuery } from '@tanstack/react-query'
import { Bot, ChevronRight, FileText, Sparkles, Upload, Waves } from 'lucide-react'
import { fileName } from '../../api/files'
import { samplesQuery } from '../../api/queries'
import { links } from '../../api/route'
import { Choice } from '../../components/Choice'
import { DataButtons } from '../../components/DataButtons'
import { Empty, Section } from '../../components/Page'
import { formatDateTime, plural } from '../../components/format'
import { TaskSources } from '../agent/TaskSources'
import { beginAgent } from '../agent/agent-draft'
import { HubDataset } from './HubDataset'
import type { AgentDraft } from './draft'
import { chooseDataset, importDropped, importPath, importSimulation } from './import-data'

/** Every way to give the wizard its data. `DropTarget` handles the actual drop, anywhere on the window. */
export function DataSources({ agent, datasets }: { agent: AgentDraft | null; datasets: Dataset[] }) {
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
          title="Drop a file or a folder here"
          text={
            isPromptsOnly(agent?.kind)
              ? 'CSV, JSON or JSON Lines, with a prompt in each row.'
              : agent
                ? 'CSV, JSON or JSON Lines, with a prompt in each row, and usually its answer.'
                : 'A spreadsheet, CSV, JSON, Parquet or text. Pictures in a folder for each class, or with a sheet that names them. NetCDF, HDF5 or NumPy for a forecaster.'
          }
        >
          <DataButtons
            variant="primary"
            onPath={(path) => importPath({ name: fileName(path), path })}
            onItems={importDropped}
          />
        </Empty>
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
