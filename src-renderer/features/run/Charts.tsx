import type { RunDetail } from '@contract/run'
import { isActive } from '@contract/run'
import { useMemo } from 'react'
import { formatLoss, formatReward, formatShare, formatValue, plural } from '../../components/format'
import { glossary } from '../../components/glossary'
import { type Line, LineChart } from '../../components/LineChart'
import { Term } from '../../components/Tip'
import { alignedColumns, type Series } from './measures'

interface Chart {
  name: string
  lines: (Line & Series)[]
  format: (value: number) => string
  formatAxis?: (value: number) => string
}

/** A share that stays near zero would have the same whole percent at every tick. */
const finePercent = (share: number) => `${Number((100 * share).toFixed(2))}%`

const withHeldOut = (key: Series['key'], label: string, means: string, heldOut = 'Held-out'): Chart['lines'] => [
  { key, from: 'metrics', label: <Term means={means}>{label}</Term>, colour: 'accent' },
  { key, from: 'evaluations', label: <Term means={glossary.heldOut}>{heldOut}</Term>, colour: 'ink', dotted: true },
]

const loss = (means: string): Chart => ({
  name: 'Loss',
  lines: withHeldOut('loss', 'Training loss', means, 'Held-out loss'),
  format: formatLoss,
})

const accuracy: Chart = {
  name: 'Accuracy',
  lines: withHeldOut(
    'accuracy',
    'Accuracy',
    'The share of pairs whose better answer has gained more than the worse one.',
  ),
  format: formatShare,
}

const margin: Chart = {
  name: 'Margin',
  lines: withHeldOut('margin', 'Margin', "The better answer's reward less the worse one's. It should grow."),
  format: formatReward,
}

const rewards = (better: string, worse: string): Chart => ({
  name: 'Rewards',
  lines: [
    { key: 'chosen_reward', from: 'metrics', label: <Term means={glossary.reward}>{better}</Term>, colour: 'accent' },
    { key: 'rejected_reward', from: 'metrics', label: <Term means={glossary.reward}>{worse}</Term>, colour: 'muted' },
  ],
  format: formatReward,
})

const ofEpisodes = (key: Series['key'], name: string, means: string, format: Chart['format']): Chart => ({
  name,
  lines: [{ key, from: 'metrics', label: <Term means={means}>{name}</Term>, colour: 'accent' }],
  format,
})

const forAgents: Chart[] = [
  {
    name: 'Reward',
    lines: withHeldOut(
      'reward',
      'Reward',
      'The mean reward of an episode. This is what should rise: a loss near zero is normal.',
    ),
    format: formatReward,
  },
  ofEpisodes(
    'tied',
    'Tied groups',
    'The share of tasks whose episodes all scored alike, which teaches nothing.',
    formatShare,
  ),
  ofEpisodes('invalid', 'Invalid actions', 'The share of replies that were not a well-formed action.', formatShare),
  ofEpisodes('staleness', 'Staleness', 'How many adapters behind the trainer the episodes were played.', formatReward),
]

const charts: Record<RunDetail['recipe']['method'], Chart[]> = {
  sft: [loss(glossary.loss)],
  text: [loss(glossary.loss)],
  dpo: [loss(glossary.preferenceLoss), accuracy, margin, rewards('Better reward', 'Worse reward')],
  kto: [loss(glossary.preferenceLoss), rewards('Good reward', 'Bad reward')],
  grpo: forAgents,
  agent_dpo: [...forAgents, loss(glossary.preferenceLoss), margin],
  forecast: [{ ...loss(glossary.forecastLoss), formatAxis: formatValue }],
}

/** While a run goes on, the axis doubles as it fills, so that the start of a long one is not a sliver. */
function axisEnd({ status, steps, total_steps }: RunDetail): number {
  if (!isActive(status)) return steps
  return Math.min(total_steps ?? 0, 2 ** Math.ceil(Math.log2(Math.max(64, steps))))
}

function ChartCard({ chart, run }: { chart: Chart; run: RunDetail }) {
  const { metrics, evaluations } = run
  const isScored = evaluations.length > 0
  const lines = useMemo(() => chart.lines.filter(({ from }) => isScored || from === 'metrics'), [chart, isScored])
  const data = useMemo(
    () => alignedColumns(lines.map(({ from, key }) => [from === 'metrics' ? metrics : evaluations, key])),
    [metrics, evaluations, lines],
  )
  return (
    <div className="card">
      <LineChart
        summary={`${chart.name} over ${plural(run.steps, 'step')}`}
        lines={lines}
        data={data}
        lastStep={Math.max(1, axisEnd(run))}
        format={chart.format}
        formatAxis={chart.format === formatShare ? finePercent : chart.formatAxis}
      />
    </div>
  )
}

export function Charts({ run }: { run: RunDetail }) {
  const shown = charts[run.recipe.method]
  return (
    <div className={shown.length > 1 ? 'chart-grid' : undefined}>
      {shown.map((chart) => (
        <ChartCard key={chart.name} chart={chart} run={run} />
      ))}
    </div>
  )
}
