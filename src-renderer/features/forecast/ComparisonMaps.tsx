import { type Comparison, describeCadence } from '@contract/grid'
import { Pause, Play } from 'lucide-react'
import { useEffect, useMemo, useState } from 'react'
import { IconButton } from '../../components/Button'
import { plural } from '../../components/format'
import { Term } from '../../components/Tip'
import { combine, decode, scaleFor } from './colours'
import { Slider } from './Controls'
import { describeTime, FieldMap } from './FieldMap'

const FRAME_MS = 600

/** Builds the four maps. Each has one field per lead time, and uses the same colour scale at every lead time. */
function mapsOf({ truth, forecast }: Comparison) {
  const [lastInput, ...observed] = truth.map(decode)
  const predicted = forecast.map(decode)
  const errors = predicted.map((field, lead) =>
    combine(field, (cell) => field.values[cell]! - observed[lead]!.values[cell]!),
  )
  const gains = errors.map((error, lead) =>
    combine(
      error,
      (cell) => Math.abs(lastInput!.values[cell]! - observed[lead]!.values[cell]!) - Math.abs(error.values[cell]!),
    ),
  )
  const values = scaleFor('values', observed)
  return [
    { name: 'Truth', fields: observed, scale: values, means: 'What really happened.' },
    { name: 'Forecast', fields: predicted, scale: values, means: 'What the model forecast, on the same colours.' },
    {
      name: 'Error',
      fields: errors,
      scale: scaleFor('errors', errors),
      means: 'The forecast less the truth. Red is too high.',
    },
    {
      name: 'Gain over persistence',
      fields: gains,
      scale: scaleFor('gains', gains),
      means: 'The size of the error of persistence, less that of the forecast. The model is better where it is green.',
    },
  ]
}

export function ComparisonMaps({ comparison, units }: { comparison: Comparison; units: string }) {
  const { grid, times, forecast } = comparison
  const maps = useMemo(() => mapsOf(comparison), [comparison])
  const [chosen, choose] = useState(0)
  const [playing, setPlaying] = useState(false)
  const lead = chosen % forecast.length
  useEffect(() => {
    const timer = playing ? setInterval(() => choose((current) => current + 1), FRAME_MS) : undefined
    return () => clearInterval(timer)
  }, [playing])

  const aspectRatio = forecast[0]!.columns / forecast[0]!.rows
  const ahead =
    grid.cadence.unit === 'plain'
      ? plural(lead + 1, 'step')
      : describeCadence({ ...grid.cadence, size: (lead + 1) * grid.cadence.size })
  return (
    <>
      <Slider
        label="Lead"
        value={lead}
        count={forecast.length}
        text={`${ahead} ahead · ${describeTime(times[lead + 1]!)}`}
        onChange={choose}
      >
        <IconButton
          label={playing ? 'Pause the maps' : 'Play the maps'}
          variant="plain"
          icon={playing ? Pause : Play}
          onClick={() => setPlaying(!playing)}
        />
      </Slider>
      <div className="maps" data-across={aspectRatio > 5 ? 1 : aspectRatio > 1.3 ? 2 : 4}>
        {maps.map(({ name, means, fields, scale }) => (
          <FieldMap
            key={name}
            name={name}
            title={<Term means={means}>{name}</Term>}
            grid={grid}
            field={fields[lead]!}
            scale={scale}
            units={units}
          />
        ))}
      </div>
    </>
  )
}
