import type { Run } from '@contract/run'
import { useMemo, useState } from 'react'
import { formatValue } from '../../components/format'
import { ChannelChoice } from '../forecast/Controls'
import type { Legend } from './labels'
import type { Group } from './like-scores'
import { OverlayChart } from './OverlayChart'

/** The errors of forecasters that were scored on the same frames. They compare however far ahead each was trained. */
export function LeadChart({ group: { runs, suffix }, legend }: { group: Group<Run>; legend: Legend }) {
  const [chosen, choose] = useState(0)
  const channels = runs[0]!.after!.channels!
  const channel = Math.min(chosen, channels.length - 1)
  const data = useMemo(() => {
    const errors = runs.map(({ after }) => after!.channels![channel]?.rmse ?? [])
    const leads = Array.from({ length: Math.max(...errors.map(({ length }) => length)) }, (_, index) => index + 1)
    return [leads, ...errors.map((rmse) => leads.map((lead) => rmse[lead - 1] ?? null))] satisfies [
      unknown,
      ...unknown[],
    ]
  }, [runs, channel])
  const { units } = channels[channel]!
  return (
    <OverlayChart
      title={`Held-out RMSE by lead time${units && `, in ${units}`}${suffix}`}
      aside={<ChannelChoice channels={channels} value={channel} onChange={choose} />}
      {...{ runs, legend, data }}
      marked
      xLabel="Lead"
      lastStep={data[0].length}
      format={formatValue}
      formatAxis={formatValue}
    />
  )
}
