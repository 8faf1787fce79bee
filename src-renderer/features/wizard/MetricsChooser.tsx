import { isModulePath } from '@contract/scoring-recipe'
import { TaskMetricName } from '@contract/task-metrics'
import { Plus } from 'lucide-react'
import { useState } from 'react'
import { choosePath, fileName } from '../../api/files'
import { Button } from '../../components/Button'
import { Checkboxes } from '../../components/Checkboxes'
import { metricTitle } from '../../components/task-score'
import { metricsAsText, metricsOf } from './metrics-text'

const builtIn: string[] = TaskMetricName.options
const titleOf = (entry: string) => (isModulePath(entry) ? fileName(entry) : metricTitle(entry))

/** The options of `best_metric`: the loss, a built-in metric, or one of the modules that are `listed`. */
export function MetricOptions({ chosen, listed }: { chosen: string; listed: string[] }) {
  return [...new Set(['', 'loss', ...builtIn, ...listed, chosen])].map((entry) => (
    <option key={entry} value={entry}>
      {entry ? titleOf(entry) : 'Not set'}
    </option>
  ))
}

interface MetricsChooserProps {
  id: string
  describedBy: string
  /** The list as the form keeps it. Blank stands for the metrics that suit the data. */
  text: string
  onChange: (text: string) => void
}

/** Chooses the recipe's `metrics`: those that suit the data, none, or any that are ticked. */
export function MetricsChooser({ id, describedBy, text, onChange }: MetricsChooserProps) {
  const chosen = metricsOf(text)
  const [isChoosing, setChoosing] = useState(chosen.length > 0)
  const mode = text === '' ? 'automatic' : isChoosing || chosen.length > 0 ? 'chosen' : 'none'
  const setMode = (next: string) => {
    setChoosing(next === 'chosen')
    onChange(next === 'automatic' ? '' : metricsAsText([]))
  }
  // The first metric is the headline, so those that stay ticked keep their order.
  const choose = (next: string[]) =>
    onChange(metricsAsText([...new Set([...chosen.filter((entry) => next.includes(entry)), ...next])]))
  const addModule = async () => {
    const path = await choosePath('module')
    if (path) choose([...chosen, path])
  }
  return (
    <>
      <select
        id={id}
        className="input"
        aria-describedby={describedBy}
        value={mode}
        onChange={({ target }) => setMode(target.value)}
      >
        <option value="automatic">Automatic</option>
        <option value="none">None</option>
        <option value="chosen">Those ticked</option>
      </select>
      {mode === 'chosen' && (
        <>
          <Checkboxes all={[...new Set([...builtIn, ...chosen])]} chosen={chosen} label={titleOf} onChange={choose} />
          <Button variant="quiet" icon={Plus} onClick={() => void addModule()}>
            Your own module…
          </Button>
        </>
      )}
    </>
  )
}
