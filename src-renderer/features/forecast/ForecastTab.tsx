import type { Comparison } from '@contract/grid'
import { isActive, type RunDetail } from '@contract/run'
import { keepPreviousData, useQuery } from '@tanstack/react-query'
import { Map as MapIcon } from 'lucide-react'
import { useState } from 'react'
import { call } from '../../api/connection'
import { formatCount } from '../../components/format'
import { Notice } from '../../components/Notice'
import { Empty, Loaded } from '../../components/Page'
import { ComparisonMaps } from './ComparisonMaps'
import { ChannelChoice, Slider } from './Controls'
import { describeExtent, describeTime } from './FieldMap'
import { ForecastButton } from './ForecastButton'
import { SkillChart } from './SkillChart'
import { skillVerdict } from './verdict'

/** Each position of the Start slider needs a new forecast, so wait for the slider to rest before computing one. */
const DEBOUNCE_MS = 200

function Checkpoint({ run, step }: { run: RunDetail; step: number }) {
  const [{ channel, start }, choose] = useState({ channel: 0, start: 0 })
  const target = `${run.run}@${step}`
  const comparison = useQuery({
    queryKey: ['comparison', target, channel, start],
    queryFn: async ({ signal }) => {
      await new Promise((resolve) => setTimeout(resolve, DEBOUNCE_MS))
      signal.throwIfAborted()
      return { channel, ...(await call('forecasts.compare', { run: target, channel, start }, { signal })) }
    },
    staleTime: Infinity,
    gcTime: 30_000,
    placeholderData: keepPreviousData,
  })
  const score = run.evaluations.find((evaluation) => evaluation.step === step)
  const maps = (shown: Comparison & { channel: number }) => (
    <div className="card stack snug" aria-busy={comparison.isFetching}>
      <div className="row spread wrap">
        <span className="muted">
          {run.data?.eval_rows ? 'Held-out' : 'Training'} frames · {describeExtent(shown.grid)} · step{' '}
          {formatCount(step)}
        </span>
        <ChannelChoice
          channels={shown.grid.channels}
          value={channel}
          onChange={(next) => choose({ start, channel: next })}
        />
      </div>
      <Slider
        label="Start"
        value={start}
        count={shown.starts}
        text={`${start + 1} of ${shown.starts} · ${describeTime(shown.times[0]!)}`}
        onChange={(next) => choose({ channel, start: next })}
      />
      <ComparisonMaps comparison={shown} units={shown.grid.channels[shown.channel]!.attributes.units ?? ''} />
    </div>
  )

  return (
    <div className="stack snug">
      <Notice {...skillVerdict(score)}>
        <ForecastButton run={run} target={target} />
      </Notice>
      <Loaded query={comparison}>{maps}</Loaded>
      {score?.channels && <SkillChart score={score.channels[channel]!} />}
    </div>
  )
}

export function ForecastTab({ run, step = run.checkpoint }: { run: RunDetail; step: number | null | undefined }) {
  if (step !== null) return <Checkpoint run={run} step={step} />
  const text = isActive(run.status)
    ? 'They appear once the run has saved a checkpoint.'
    : 'This run ended before it had learnt anything to keep.'
  return <Empty icon={MapIcon} title="No forecasts yet" text={text} />
}
