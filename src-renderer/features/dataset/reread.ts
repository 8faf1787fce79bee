import type { Dataset, Reading } from '@contract/dataset'
import { useMutation } from '@tanstack/react-query'
import { datasetsQuery, queryClient } from '../../api/queries'
import { links } from '../../api/route'
import { draft, updateDraft } from '../wizard/draft'
import { addDataset, readingOf } from './reading'

/** Reads a dataset with changed options. That gives it a new id, which the draft and the dataset's page then follow. */
export function useReread(dataset: Dataset) {
  return useMutation({
    async mutationFn(change: Reading) {
      const { id: replaces, name, path } = dataset
      const { id } = await addDataset({ name, path, replaces, ...readingOf(dataset), ...change })
      if (draft.get().dataset === replaces) updateDraft({ dataset: id })
      if (location.hash === links.dataset(replaces)) location.replace(links.dataset(id))
      void queryClient.invalidateQueries(datasetsQuery)
    },
  })
}
