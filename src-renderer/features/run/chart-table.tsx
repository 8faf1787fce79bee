/** Every chart that a run's page can show. Each method lists its charts by name in @contract/methods. */
import { isPromptsOnly } from '@contract/environments'
import type { SpecOfKind } from '@contract/methods'
import type { Measures, RunDetail } from '@contract/run'
import { isShare, metricFigure, metricLabel } from '@contract/score-text'
import {
  formatCount,
  formatFinePercent,
  formatLoss,
  formatPercent,
  formatReward,
  formatValue,
} from '../../components/format'
import { glossary } from '../../components/glossary'
import type { Line } from '../../components/LineChart'
import { metricHelp } from '../../components/task-score'
import { Term } from '../../components/Tip'
import type { Series } from './measures'

export interface Chart {
  name: string
  lines: (Line & Series)[]
  format: (value: number) => string
  formatAxis?: (value: number) => string
  /** Leaves the chart out of the runs that have nothing to show in it. */
  isShown?: (run: RunDetail) => boolean
}

const withHeldOut = (key: Series['key'], label: string, means: string, heldOut = 'Held-out'): Chart['lines'] => [
  { key, from: 'metrics', label: <Term means={means}>{label}</Term>, colour: 'accent' },
  { key, from: 'evaluations', label: <Term means={glossary.heldOut}>{heldOut}</Term>, colour: 'ink', dotted: true },
]

const loss = (means: string): Chart => ({
  name: 'Loss',
  lines: withHeldOut('loss', 'Training loss', means, 'Held-out loss'),
  format: formatLoss,
})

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

const hasEnvironment = ({ recipe }: RunDetail) => !isPromptsOnly(recipe.environment)
const hasMeasured =
  (key: keyof Measures) =>
  ({ metrics, evaluations }: RunDetail) =>
    [...metrics, ...evaluations].some((point) => point[key] !== undefined)

/** The chart of a task's metric on the held-out rows, for a run that measures it as it trains. */
export function taskChart(metric: string): Chart {
  const name = `Held-out ${metricLabel(metric)}`
  return {
    name,
    lines: [
      {
        key: { metric },
        from: 'evaluations',
        label: <Term means={metricHelp(metric)}>{name}</Term>,
        colour: 'accent',
        marked: true,
      },
    ],
    format: (value) => metricFigure(metric, value),
    formatAxis: isShare(metric) ? formatFinePercent : formatValue,
  }
}

export const charts: Record<SpecOfKind['charts'][number], Chart> = {
  loss: loss(glossary.loss),
  preferenceLoss: loss(glossary.preferenceLoss),
  forecastLoss: { ...loss(glossary.forecastLoss), formatAxis: formatValue },
  teacherKl: {
    name: 'Distance from the teacher',
    lines: withHeldOut(
      'kl',
      'KL',
      "How far the model's probabilities are from the teacher's, for each token. It should fall, and 0 is a match.",
    ),
    format: formatLoss,
  },
  accuracy: {
    name: 'Accuracy',
    lines: withHeldOut(
      'accuracy',
      'Accuracy',
      'The share of pairs whose better answer has gained more than the worse one.',
    ),
    format: formatPercent,
  },
  scoreLoss: loss('How surprised the model is by which answer was preferred. A guess has 0.69, and lower is better.'),
  scoreAccuracy: {
    name: 'Accuracy',
    lines: withHeldOut('accuracy', 'Accuracy', 'The share of pairs whose better answer gets the higher score.'),
    format: formatPercent,
  },
  margin: {
    name: 'Margin',
    lines: withHeldOut('margin', 'Margin', "The better answer's reward less the worse one's. It should grow."),
    format: formatReward,
  },
  pairRewards: rewards('Better reward', 'Worse reward'),
  labelledRewards: rewards('Good reward', 'Bad reward'),
  reward: {
    name: 'Reward',
    lines: withHeldOut(
      'reward',
      'Reward',
      'The mean reward of an episode. This is what should rise: a loss near zero is normal.',
    ),
    format: formatReward,
  },
  explainedVariance: ofEpisodes(
    'explained_variance',
    "Critic's explained variance",
    'How well the critic foresees the rewards to come. At 1 it is exact, and at 0 no better than their mean.',
    formatReward,
  ),
  kl: {
    name: 'KL',
    lines: withHeldOut(
      'kl',
      'KL',
      'How far the model has moved from where it started, in nats for each token. Text often breaks if it soars.',
    ),
    format: formatLoss,
    formatAxis: formatValue,
    isShown: hasMeasured('kl'),
  },
  length: {
    name: 'Length',
    lines: withHeldOut(
      'length',
      'Length',
      'The tokens that the model wrote in an episode. A reward that only follows it is suspect.',
    ),
    format: formatCount,
    isShown: hasMeasured('length'),
  },
  tied: ofEpisodes(
    'tied',
    'Tied groups',
    'The share of tasks whose episodes all scored alike, which teaches nothing.',
    formatPercent,
  ),
  invalid: {
    isShown: hasEnvironment,
    ...ofEpisodes(
      'invalid',
      'Invalid actions',
      'The share of replies that were not a well-formed action.',
      formatPercent,
    ),
  },
  staleness: {
    isShown: (run) => hasEnvironment(run) || run.recipe.mode === 'async',
    ...ofEpisodes(
      'staleness',
      'Staleness',
      'How many adapters behind the trainer the episodes were played.',
      formatReward,
    ),
  },
}
