/** The options for reading a dataset (its columns, layout and cleaning), and the calls that read it with them. */
import type { Calls } from '@contract/channels'
import { type Dataset, Layout, type Reading } from '@contract/dataset'
import type { Input } from '@contract/protocol'
import { queryOptions, skipToken, useQuery } from '@tanstack/react-query'
import { call } from '../../api/connection'
import { datasetsQuery, queryClient } from '../../api/queries'
import type { TaskOptions } from '../../api/task'

export const readingOf = (dataset: Dataset, clean: Reading['clean'] = []) => ({
  map: dataset.map,
  ...Layout.parse(dataset),
  clean: clean.length > 0 ? clean : undefined,
})

export const inspectionQuery = (dataset: Dataset, clean: Reading['clean'] = []) =>
  queryOptions({
    queryKey: ['inspection', dataset.id, clean],
    queryFn: ({ signal }) => call('datasets.inspect', { path: dataset.path, ...readingOf(dataset, clean) }, { signal }),
    // The path points to Whetstone's own copy of the file, which never changes.
    staleTime: Infinity,
  })

function useInspection(dataset: Dataset | undefined) {
  const none = { queryKey: ['inspection'], queryFn: skipToken } as const
  return useQuery((dataset ? inspectionQuery(dataset) : none) as ReturnType<typeof inspectionQuery>).data
}

/** The questions about a dataset's columns that must be answered before it is trained on. */
export const useQuestions = (dataset: Dataset | undefined) => useInspection(dataset)?.questions ?? []

export const useHasPictures = (dataset: Dataset | undefined) => !!useInspection(dataset)?.pictures

/**
 * Has the host read a file and keep a copy. The cached list gains the dataset, and keeps any that it replaces until the
 * list is next fetched, so that a screen can move from one to the other without a gap.
 */
export async function addDataset(input: Input<Calls['datasets.add']>, options?: TaskOptions): Promise<Dataset> {
  const { dataset, inspection } = await call('datasets.add', input, options)
  queryClient.setQueryData(inspectionQuery(dataset).queryKey, inspection)
  queryClient.setQueryData(datasetsQuery.queryKey, (known = []) => [
    dataset,
    ...known.filter(({ id }) => id !== dataset.id),
  ])
  return dataset
}
