import { Recipe } from '@contract/recipe'
import { disabledBy } from '@contract/recipe-rules'
import { differingKeys } from '@contract/recipe-changes'
import type { Run } from '@contract/run'
import { fileName } from '../../api/files'
import { links } from '../../api/route'
import { formatDuration, formatScore } from '../../components/format'
import { colours, labelsOf } from './labels'

function formatSetting({ recipe, model_name }: Run, key: keyof Recipe): string {
  const value = recipe[key]
  if (value === undefined || disabledBy(key, recipe)) return '–'
  if (key === 'model') return model_name
  if (key === 'data' || key === 'eval_data') return fileName(value as string)
  if (typeof value === 'boolean') return value ? 'Yes' : 'No'
  return Array.isArray(value) ? value.join(', ') : typeof value === 'object' ? JSON.stringify(value) : String(value)
}

/** A table of the settings in which the runs differ, followed by their held-out scores and times. */
export function Differences({ runs }: { runs: Run[] }) {
  // Compare models by id, because recipes may name the same file by its path, its repository or its id.
  const keys = differingKeys(runs.map(({ recipe, model_id }) => ({ ...recipe, model: model_id, quant: undefined })))
  const rows: [string, (run: Run) => string][] = [
    ...keys.map((key): (typeof rows)[number] => [
      Recipe.shape[key].meta()?.title ?? key,
      (run) => formatSetting(run, key),
    ]),
    ['Held-out score', ({ after }) => (after ? formatScore(after) : '–')],
    ['Time', ({ seconds }) => formatDuration(seconds)],
  ]
  return (
    <table className="differences figures">
      {keys.length === 0 && <caption className="muted">Their settings are the same.</caption>}
      <thead>
        <tr>
          <td />
          {labelsOf(runs).map((label, index) => (
            <th key={index} scope="col" style={{ borderBottomColor: `var(--${colours[index]})` }}>
              <a href={links.run(runs[index]!.run)}>{label}</a>
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map(([title, valueOf]) => (
          <tr key={title}>
            <th scope="row">{title}</th>
            {runs.map((run) => (
              <td key={run.run}>{valueOf(run)}</td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  )
}
