import { keepsBest } from '@contract/recipe-rules'
import { isActive, type RunDetail } from '@contract/run'
import { metricFigure, metricLabel } from '@contract/score-text'
import { rankingMetric } from '@contract/scoring-recipe'
import { Save } from 'lucide-react'
import { links } from '../../api/route'
import { formatCount, formatScore } from '../../components/format'
import { Empty } from '../../components/Page'
import { viewOf } from '../../components/run-kinds'
import { headlineOf } from '../../components/task-score'
import { ExportButton } from '../export/ExportButton'

export function Checkpoints({ run }: { run: RunDetail }) {
  if (run.checkpoints.length === 0) {
    const text = isActive(run.status)
      ? 'The run saves itself as it goes, and whenever you pause or stop it.'
      : 'This run ended before it had learnt anything to keep.'
    return <Empty icon={Save} title="No checkpoints" text={text} />
  }
  const use = viewOf(run.recipe).tryIt
  const kept = formatCount(run.recipe.keep_checkpoints)
  return (
    <div className="stack snug">
      <ul className="list">
        {run.checkpoints.toReversed().map((step) => {
          const score = run.evaluations.find((evaluation) => evaluation.step === step)
          const metric = rankingMetric(run.recipe) ?? headlineOf(score) ?? ''
          const value = score?.metrics?.[metric]
          const used = step === run.checkpoint && (keepsBest(run.recipe) && score ? 'Best' : 'Newest')
          return (
            <li key={step} className="item">
              <span className="grow lines">
                <span className="row strong figures">
                  Step {formatCount(step)}
                  {used && <span className="status finished">{used}</span>}
                </span>
                <span className="muted figures">
                  {score
                    ? `Held-out ${score.loss === undefined ? 'reward' : 'loss'} ${formatScore(score)}`
                    : 'Not scored'}
                  {value !== undefined && ` · ${metricLabel(metric)} ${metricFigure(metric, value)}`}
                </span>
              </span>
              {use.ofStep && (
                <a
                  className="button plain"
                  href={links.run(run.run, `${use.tab}/${step}`)}
                  aria-label={`${use.ofStep} ${step}`}
                >
                  <use.icon />
                  {use.short}
                </a>
              )}
              <ExportButton run={run.run} step={step} variant="plain" label={`Export step ${step}`} />
            </li>
          )
        })}
      </ul>
      <p className="muted small">
        Up to {kept} of the newest are kept{keepsBest(run.recipe) && ', and the best'}.
      </p>
    </div>
  )
}
