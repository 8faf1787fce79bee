import { toFailure } from '@contract/errors'
import type { Estimate } from '@contract/run'
import { keepPreviousData, useQuery } from '@tanstack/react-query'
import { call } from '../../api/connection'
import { diagnosisQuery } from '../../api/queries'
import { Spinner } from '../../components/Button'
import { formatCount, formatDuration, formatMegabytes } from '../../components/format'
import { glossary } from '../../components/glossary'
import { FailureNotice, Notice } from '../../components/Notice'
import { Figure } from '../../components/Page'
import { Term } from '../../components/Tip'

/** An estimate loads the model, so wait for a pause in typing before requesting one. */
const DEBOUNCE_MS = 600

/**
 * Estimates a run's steps, time and memory. `recipe` is null while there is nothing valid to estimate. `data` is
 * undefined until the estimate for the current recipe arrives, but `steps` and `defaults` keep their last values
 * meanwhile. `questions` are those about the data's columns that stand in its way.
 */
export function useEstimate(recipe: Record<string, unknown> | null) {
  const { data, error, isFetching, isPlaceholderData } = useQuery({
    queryKey: ['estimate', recipe],
    queryFn: async ({ signal }) => {
      await new Promise((resolve) => setTimeout(resolve, DEBOUNCE_MS))
      return call('runs.estimate', { recipe: recipe! }, { signal })
    },
    enabled: recipe !== null,
    staleTime: Infinity,
    placeholderData: keepPreviousData,
  })
  const questions = (error && toFailure(error).questions) ?? []
  return {
    data: isPlaceholderData ? undefined : data,
    steps: data?.steps,
    defaults: data?.defaults,
    error,
    questions,
    isFetching,
  }
}

/** Shows a run's estimated steps, time and memory, with any warnings. */
export function Cost({ estimate, method }: { estimate: ReturnType<typeof useEstimate>; method: string }) {
  const diagnosis = useQuery(diagnosisQuery).data
  const memory = diagnosis?.memory.total_mb
  const hasMemoryWarning = estimate.data?.warnings.some((warning) => warning.includes('GB of memory'))
  const show = (format: (known: Estimate) => string) =>
    estimate.data ? format(estimate.data) : <span className="muted">{estimate.isFetching ? <Spinner /> : '–'}</span>

  return (
    <div className="stack snug">
      <dl className="figure-row" aria-label="Estimate" aria-busy={estimate.isFetching}>
        <Figure label="Method" value={method} />
        <Figure label={<Term means={glossary.step}>Steps</Term>} value={show(({ steps }) => formatCount(steps))} />
        <Figure
          label="Estimated time"
          value={show((known) => formatDuration(known.estimated_seconds))}
          note={estimate.data ? `on the ${estimate.data.device === 'cpu' ? 'CPU' : 'GPU'}` : 'on this computer'}
        />
        <Figure label="Estimated memory" value={show((known) => formatMegabytes(known.estimated_mb))} />
      </dl>
      {!!estimate.data?.encoding_seconds && (
        <p className="muted small">
          About {formatDuration(estimate.data.encoding_seconds)} of that goes on looking at the pictures, which a later
          run at this size need not do again.
        </p>
      )}
      {!!estimate.data?.teaching_seconds && (
        <p className="muted small">About {formatDuration(estimate.data.teaching_seconds)} of that is the teacher's.</p>
      )}
      {estimate.error && estimate.questions.length === 0 && <FailureNotice failure={estimate.error} />}
      {estimate.data?.warnings.map((warning) => (
        <Notice key={warning} tone="warning" title={warning} />
      ))}
      {estimate.data && !hasMemoryWarning && memory !== undefined && estimate.data.estimated_mb > memory && (
        <Notice
          tone="warning"
          title={`This may not fit in the ${formatMegabytes(memory)} of memory that this computer has.`}
          detail="Choose a smaller model, shorter examples or a coarser grid."
        />
      )}
      {diagnosis?.problems
        .filter(({ message }) => !estimate.data?.warnings.some((warning) => warning.startsWith(message)))
        .map(({ message, hint }) => (
          <Notice key={message} tone="info" title={message} detail={hint} />
        ))}
    </div>
  )
}
