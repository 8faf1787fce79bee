import type { ChannelScore } from '@contract/skill'
import { useMemo } from 'react'
import { formatValue } from '../../components/format'
import { glossary } from '../../components/glossary'
import { type Line, LineChart } from '../../components/LineChart'
import { Term } from '../../components/Tip'

const lines: Line[] = [
  { label: 'Forecaster', colour: 'accent', marked: true },
  { label: <Term means={glossary.persistence}>Persistence</Term>, colour: 'ink', dotted: true },
  { label: <Term means={glossary.climatology}>Climatology</Term>, colour: 'muted', marked: true },
]

export function SkillChart({ score }: { score: ChannelScore }) {
  const data = useMemo(
    () =>
      [score.rmse.map((_, index) => index + 1), score.rmse, score.persistence_rmse, score.climatology_rmse] satisfies [
        unknown,
        ...unknown[],
      ],
    [score],
  )
  return (
    <div className="card stack tight skill">
      <h3>
        <Term means="The root of the mean squared error over the held-out forecasts, weighted by latitude where that is known.">
          RMSE
        </Term>{' '}
        by lead time
        {score.units && `, in ${score.units}`}
      </h3>
      <LineChart
        summary={`RMSE of ${score.name} by lead time`}
        lines={lines}
        data={data}
        xLabel="Lead"
        lastStep={score.rmse.length}
        format={formatValue}
        formatAxis={formatValue}
      />
    </div>
  )
}
