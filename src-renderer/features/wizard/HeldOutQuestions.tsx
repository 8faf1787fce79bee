import type { Dataset } from '@contract/dataset'
import { useQuery } from '@tanstack/react-query'
import { call } from '../../api/connection'
import { Questions } from '../dataset/Questions'
import { readingOf } from '../dataset/reading'

/** Asks about the held-out file's own columns. It is read with the dataset's options, so an answer changes those. */
export function HeldOutQuestions({
  dataset,
  path,
  sheet,
}: {
  dataset: Dataset
  path: string
  sheet: string | undefined
}) {
  const input = { ...readingOf(dataset), path, ...(sheet && { sheet }) }
  const { data } = useQuery({
    queryKey: ['held-out questions', input],
    queryFn: ({ signal }) => call('datasets.inspect', input, { signal }),
  })
  return <Questions dataset={dataset} questions={data?.questions ?? []} />
}
