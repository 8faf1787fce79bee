import { isActive, isResumable, isScoredOnTask, type Run } from '@contract/run'
import { ChartLine, Hourglass, ListChecks } from 'lucide-react'
import { links } from '../../api/route'
import { Empty } from '../../components/Page'
import { ProgressView } from '../../components/Progress'

/** Says why a run has no results, and whether repeating it would give some. */
function whyNone(run: Run): { title: string; text: string; canRepeat: boolean } {
  if (run.data?.eval_rows === 0) {
    const text = 'A fair score needs rows that the model never trained on. Repeat the run with some held out.'
    return { title: 'No rows were held out', text, canRepeat: true }
  }
  if (!isScoredOnTask(run)) {
    const text =
      run.recipe.metrics?.length === 0
        ? 'It was set to measure only its loss. Repeat it with Metrics set to Automatic, and its replies are scored.'
        : 'A run from an earlier release of Whetstone measured only its loss. Repeat it, and its replies are scored.'
    return { title: 'This run has no scores for its task', text, canRepeat: true }
  }
  if (isResumable(run)) {
    const text = 'It ended before its replies were scored. Resume it, and the results appear when it finishes.'
    return { title: 'The run has not been scored yet', text, canRepeat: false }
  }
  const text = 'Its replies could not be scored. The Training tab says why.'
  return { title: 'The run has no results', text, canRepeat: true }
}

/** What the Results tab shows until there are results, or in their place. */
export function NoResults({ run }: { run: Run }) {
  if (isActive(run.status) && isScoredOnTask(run)) {
    const isScoring = run.stop_requested || (run.steps > 0 && run.steps === run.total_steps)
    return (
      <div className="stack">
        {run.progress && (
          <div className="card">
            <ProgressView progress={run.progress} waiting="Scoring its replies" />
          </div>
        )}
        <Empty
          icon={Hourglass}
          title={isScoring ? 'The training is over, and the results are on their way' : 'The results come at the end'}
          text="The model answers rows that it never trained on, and you see here how many it gets right."
        >
          <a className="button plain" href={links.run(run.run, 'training')}>
            <ChartLine />
            See the training
          </a>
        </Empty>
      </div>
    )
  }
  const { canRepeat, ...why } = whyNone(run)
  return (
    <Empty icon={ListChecks} {...why}>
      {canRepeat && (
        <a className="button plain" href={links.repeat(run.run)}>
          Repeat the run
        </a>
      )}
    </Empty>
  )
}
