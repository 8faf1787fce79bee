/** The options for reading a dataset (column map, sheet, assistant, cleaning), and the query that inspects it. */
import type { Dataset, Reading } from '@contract/dataset'
import { queryOptions } from '@tanstack/react-query'
import { call } from '../../api/connection'

export const readingOf = ({ map, sheet, assistant }: Dataset, clean: Reading['clean'] = []) => ({
  ...{ map, sheet, assistant },
  clean: clean.length > 0 ? clean : undefined,
})

export const inspectionQuery = (dataset: Dataset, clean: Reading['clean'] = []) =>
  queryOptions({
    queryKey: ['inspection', dataset.id, clean],
    queryFn: ({ signal }) => call('datasets.inspect', { path: dataset.path, ...readingOf(dataset, clean) }, { signal }),
    // The path points to Whetstone's own copy of the file, which never changes.
    staleTime: Infinity,
  })
