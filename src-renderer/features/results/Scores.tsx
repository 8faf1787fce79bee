import type { Results } from '@contract/results'
import { metricLabel } from '@contract/score-text'
import type { Baseline } from '@contract/task-metrics'
import { Section } from '../../components/Page'
import { type ScoreRow, ScoreTable } from '../../components/ScoreTable'
import { Term } from '../../components/Tip'

const baselines: Record<Baseline['name'], { name: string; means: string }> = {
  untuned: { name: 'Before training', means: 'The model as the run began, asked in the same way.' },
  prompted: {
    name: 'A good prompt instead',
    means: 'The model as the run began, with the labels or a few of your examples in its prompt.',
  },
  commonest: { name: 'Always the commonest answer', means: 'No model: every row gets the commonest training answer.' },
  longer: {
    name: 'The longer reply wins',
    means: 'No model: of each pair, the reply with more characters is preferred.',
  },
}

/** The trained model's scores, beside those from before training and those of the simpler ways to do the task. */
export function Scores({ results }: { results: Pick<Results, 'headline' | 'before' | 'after' | 'baselines'> }) {
  const { headline, before, after } = results
  const others = [...results.baselines]
  if (before && !others.some(({ name }) => name === 'untuned')) others.unshift({ name: 'untuned', ...before })
  const rows: ScoreRow[] = [
    { name: 'After training', scores: after, isMain: true },
    ...others.map((baseline) => ({
      name: <Term means={baselines[baseline.name].means}>{baselines[baseline.name].name}</Term>,
      scores: baseline,
      difference: baseline.gain?.[headline],
    })),
  ]
  return (
    <Section title="What training changed">
      <ScoreTable
        label="Scores"
        metrics={[...new Set([headline, ...Object.keys(after.metrics)])]}
        rows={rows}
        difference={{
          title: 'Training adds',
          means:
            `The trained model's ${metricLabel(headline)} less this one's, on the same rows. ` +
            'If the range includes 0, the difference may be chance.',
        }}
      />
    </Section>
  )
}
