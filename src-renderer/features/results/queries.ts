import type { Run } from '@contract/run'
import { queryOptions } from '@tanstack/react-query'
import { call } from '../../api/connection'

/** Narrows the wrong rows to those that concern one label or field, or to those of one mix-up. */
export type RowFilter = { label: string } | { confusion: { answer: string; reply: string } }

/** A run's results change only when it ends again after a resume, so the time of its end is part of the key. */
export const resultsQuery = ({ run, ended_at }: Run, only?: RowFilter) =>
  queryOptions({
    queryKey: ['results', run, ended_at, only],
    queryFn: async ({ signal }) => (await call('results.show', { run, ...only }, { signal })).results,
    staleTime: Infinity,
  })
