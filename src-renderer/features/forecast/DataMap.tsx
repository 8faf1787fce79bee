import { describeCadence, type GridSource, type GridSummary } from '@contract/grid'
import { keepPreviousData, useQuery } from '@tanstack/react-query'
import { useMemo, useState } from 'react'
import { call } from '../../api/connection'
import { Loaded } from '../../components/Page'
import { decode, scaleFor } from './colours'
import { ChannelChoice, Slider } from './Controls'
import { describeExtent, FieldMap } from './FieldMap'

function useField(source: GridSource, channel: number, time: number) {
  return useQuery({
    queryKey: ['picture', source, channel, time],
    queryFn: async ({ signal }) => decode(await call('grids.picture', { ...source, channel, time }, { signal })),
    placeholderData: keepPreviousData,
    gcTime: 10_000,
  })
}

/** A map of the selected part of the data, with a slider to choose the frame. */
export function DataMap({ source, summary: { grid, times, samples } }: { source: GridSource; summary: GridSummary }) {
  const [chosen, choose] = useState({ channel: 0, time: 0 })
  const [channel, time] = [Math.min(chosen.channel, grid.channels.length - 1), Math.min(chosen.time, times.length - 1)]
  const shown = useField(source, channel, time)
  // Take the colour scale from the first and middle frames, so that it stays fixed as the slider moves.
  const [first, middle] = [useField(source, channel, 0).data, useField(source, channel, times.length >> 1).data]
  const scale = useMemo(() => first && scaleFor('values', middle ? [first, middle] : [first]), [first, middle])
  const { name, attributes } = grid.channels[channel]!

  return (
    <div className="card stack snug">
      <div className="row spread wrap">
        <span className="muted">
          {describeExtent(grid)} · {describeCadence(grid.cadence)} apart{samples > 1 && ' · the first sample'}
        </span>
        <ChannelChoice channels={grid.channels} value={channel} onChange={(next) => choose({ time, channel: next })} />
      </div>
      <Loaded query={shown}>
        {(field) => (
          <div className="lone-map" style={{ maxWidth: (280 * field.columns) / field.rows }}>
            {scale && <FieldMap name={name} grid={grid} field={field} scale={scale} units={attributes.units ?? ''} />}
          </div>
        )}
      </Loaded>
      <Slider
        label="Time"
        value={time}
        count={times.length}
        text={times[time]!}
        onChange={(next) => choose({ channel, time: next })}
      />
    </div>
  )
}
