import type { Dataset } from '@contract/dataset'
import { toFailure } from '@contract/errors'
import type { Model } from '@contract/model'
import { useMutation } from '@tanstack/react-query'
import { call } from '../../api/connection'
import { choosePath } from '../../api/files'
import { Button } from '../../components/Button'
import { FailureNotice, Notice } from '../../components/Notice'
import { Questions } from '../dataset/Questions'
import { readingOf } from '../dataset/reading'
import { addMmproj } from '../models/adding'
import { whyTextOnly } from '../models/text-only'

/** Says that a model cannot read the data's pictures, and offers to find its mmproj or to leave the pictures out. */
export function TextOnly({ model, dataset }: { model: Model; dataset: Dataset | undefined }) {
  const [reason, advice] = whyTextOnly(model)
  const findMmproj = () => void choosePath('model').then((path) => path && addMmproj(model, path))
  // When it is read for such a model, a dataset asks about the pictures that its rows can do without.
  const reading = useMutation({
    mutationFn: (data: Dataset) => call('datasets.inspect', { path: data.path, ...readingOf(data), model: model.id }),
  })
  const failure = reading.error && toFailure(reading.error)
  const questions = reading.data?.questions ?? []
  return (
    <>
      <Notice tone="warning" title={reason} detail={advice}>
        <Button onClick={findMmproj}>I have its mmproj file…</Button>
        {dataset && !model.mmproj_note && (
          <Button busy={reading.isPending} onClick={() => reading.mutate(dataset)}>
            Leave the pictures out…
          </Button>
        )}
      </Notice>
      {dataset && <Questions dataset={dataset} questions={questions} />}
      {failure && failure.code !== 'no_mmproj' && <FailureNotice failure={failure} />}
      {(failure?.code === 'no_mmproj' || (reading.isSuccess && questions.length === 0)) && (
        <Notice
          tone="info"
          title="The pictures cannot be left out of this data."
          detail="Choose a model that reads them."
        />
      )}
    </>
  )
}
