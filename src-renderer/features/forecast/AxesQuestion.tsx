import { AxisRole } from '@contract/forecast-recipe'
import { useState } from 'react'
import { Button } from '../../components/Button'
import { Section } from '../../components/Page'
import { formatCount } from '../../components/format'
import { changeSelection } from './grid-draft'

const words: Record<AxisRole, string> = {
  sample: 'Separate runs or members',
  time: 'Time',
  channel: 'Quantities or levels',
  height: 'Rows (y, latitude)',
  width: 'Columns (x, longitude)',
}

/** Asks what each axis of an array means, for files that do not name their axes. */
export function AxesQuestion({
  variable,
  shape,
  guess,
}: {
  variable: string
  shape: number[]
  guess: AxisRole[] | undefined
}) {
  const [axes, setAxes] = useState(shape.map((_, axis) => guess?.[axis] ?? 'sample'))
  const fault =
    new Set(axes).size < axes.length
      ? 'No two axes can be the same.'
      : !axes.includes('width') && 'One axis has to be the columns.'
  return (
    <Section title="What is each axis?">
      <p className="muted">
        The file does not say, and a wrong guess would train nonsense. These are the axes of{' '}
        <span className="named">{variable}</span>, in order.
      </p>
      <div className="list">
        {shape.map((length, axis) => (
          <div key={axis} className="item">
            <label htmlFor={`axis-${axis}`} className="grow strong figures">
              Axis {axis + 1}, of length {formatCount(length)}
            </label>
            <select
              id={`axis-${axis}`}
              className="input compact"
              value={axes[axis]}
              onChange={({ target }) => setAxes(axes.with(axis, AxisRole.parse(target.value)))}
            >
              {AxisRole.options.map((role) => (
                <option key={role} value={role}>
                  {words[role]}
                </option>
              ))}
            </select>
          </div>
        ))}
      </div>
      <div className="row">
        <Button variant="primary" disabled={!!fault} onClick={() => changeSelection({ axes })}>
          Use these axes
        </Button>
        <span className="muted" aria-live="polite">
          {fault}
        </span>
      </div>
    </Section>
  )
}
