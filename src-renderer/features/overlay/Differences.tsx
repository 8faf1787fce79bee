import { Recipe } from '@contract/recipe'
import { differingKeys } from '@contract/recipe-changes'
import { parseRunName, type Run } from '@contract/run'
import { traitsOf } from '@contract/run-kinds'
import { metricFigure } from '@contract/score-text'
import { metricNameOf } from '@contract/scoring-recipe'
import { useQuery } from '@tanstack/react-query'
import { fileName } from '../../api/files'
import { runsQuery } from '../../api/queries'
import { links } from '../../api/route'
import { formatDuration, formatScore } from '../../components/format'
import { formatInterval, headlineOf, metricTitle } from '../../components/task-score'
import { formatCoordinate } from '../forecast/coordinates'
import { hasEffect } from '../run/applies'
import type { Legend } from './labels'
import type { Group } from './like-scores'

function formatDates([first = null, last = null]: NonNullable<Recipe['dates']>): string {
  if (first === null) return last === null ? '–' : `Up to ${last}`
  return last === null ? `From ${first}` : `${first} to ${last}`
}

function formatRegion(region: number[]): string {
  const [south, north, west, east] = region.map(formatCoordinate)
  return `${south} to ${north}, ${west} to ${east}`
}

/** `known` holds every run, among which is the one that `from` names unless it has been deleted. */
function formatSetting({ recipe, model_name }: Run, key: keyof Recipe, known: Run[]): string {
  const value = recipe[key]
  if (value === undefined || !hasEffect(key, recipe)) return '–'
  if (key === 'model') return model_name
  if (key === 'data' || key === 'eval_data') return fileName(value as string)
  if (key === 'more_data') return recipe.more_data!.map(fileName).join(', ')
  if (key === 'from') return known.find(({ run }) => run === parseRunName(recipe.from!).id)?.name ?? 'A deleted run'
  if (key === 'dates') return formatDates(recipe.dates!)
  if (key === 'region') return formatRegion(recipe.region!)
  if (key === 'depths') return recipe.depths!.map(formatCoordinate).join(', ')
  if (key === 'metrics') return recipe.metrics!.map(metricNameOf).join(', ') || 'None'
  if (typeof value === 'boolean') return value ? 'Yes' : 'No'
  return Array.isArray(value) ? value.join(', ') : typeof value === 'object' ? JSON.stringify(value) : String(value)
}

function formatTaskScore({ after }: Run, metric: string): string {
  const [value, interval] = [after?.metrics?.[metric], after?.intervals?.[metric]]
  if (value === undefined) return '–'
  return `${metricFigure(metric, value)}${interval ? ` (${formatInterval(metric, interval)})` : ''}`
}

type Row = [title: string, valueOf: (run: Run) => string]

/** A table of the settings in which the runs differ, followed by their held-out scores and times. */
export function Differences({ runs, groups, legend }: { runs: Run[]; groups: Group<Run>[]; legend: Legend }) {
  const known = useQuery(runsQuery).data ?? []
  // Compare models by id, because recipes may name the same file by its path, its repository or its id.
  const keys = differingKeys(runs.map(({ recipe, model_id }) => ({ ...recipe, model: model_id, quant: undefined })))
  const settings = keys
    .map((key): Row => [Recipe.shape[key].meta()?.title ?? key, (run) => formatSetting(run, key, known)])
    .filter(([, valueOf]) => runs.some((run) => valueOf(run) !== '–'))
  const headlines = [...new Set(runs.flatMap(({ after }) => headlineOf(after) ?? []))]
  const rows: Row[] = [
    ...settings,
    ...headlines.map((metric): Row => [metricTitle(metric), (run) => formatTaskScore(run, metric)]),
    ...groups.map(({ runs: alike, suffix }): Row => [
      `Held-out ${headlines.length > 0 ? traitsOf(alike[0]!.recipe).mainScore : 'score'}${suffix}`,
      (run) => (run.after && alike.includes(run) ? formatScore(run.after) : '–'),
    ]),
    ['Time', ({ seconds }) => formatDuration(seconds)],
  ]
  return (
    <table className="differences figures">
      {settings.length === 0 && runs.length > 1 && <caption className="muted">Their settings are the same.</caption>}
      <thead>
        <tr>
          <td />
          {runs.map((run) => (
            <th key={run.run} scope="col" style={{ borderBottomColor: `var(--${legend(run).colour})` }}>
              <a href={links.run(run.run)}>{legend(run).label}</a>
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map(([title, valueOf], index) => (
          <tr key={index}>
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
