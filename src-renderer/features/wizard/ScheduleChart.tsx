import { learningRate, type Schedule } from '@contract/schedules'
import { useMemo } from 'react'
import { plural } from '../../components/format'
import { type Line, LineChart } from '../../components/LineChart'

const lines: Line[] = [{ label: 'Learning rate', colour: 'accent' }]
const MAX_POINTS = 600

const format = (rate: number) => (rate === 0 ? '0' : Number(rate.toPrecision(2)).toExponential())

export function ScheduleChart({ schedule, steps }: { schedule: Schedule; steps: number }) {
  const data = useMemo(() => {
    const count = Math.min(steps, MAX_POINTS)
    const drawn = Array.from({ length: count }, (_, index) => 1 + Math.round((index * (steps - 1)) / (count - 1 || 1)))
    return [drawn, drawn.map((step) => learningRate(schedule, step, steps))] satisfies [unknown, unknown]
  }, [schedule, steps])
  return (
    <div className="schedule">
      <LineChart
        summary={`The learning rate over ${plural(steps, 'step')}`}
        lines={lines}
        data={data}
        lastStep={steps}
        format={format}
        formatAxis={format}
      />
    </div>
  )
}
