import type { Cleaning, Dataset } from '@contract/dataset'
import { keepPreviousData, useQuery } from '@tanstack/react-query'
import { Notice } from '../../components/Notice'
import { Rejections } from '../../components/Rejections'
import { AccountingView } from './Accounting'
import { FoundTaskView } from './FoundTaskView'
import { Questions } from './Questions'
import { inspectionQuery, readingOf, useQuestions } from './reading'
import { SaveRejected } from './SaveRejected'

/** What reading a dataset found without a model: open questions, assumptions, and the columns and rows left out. */
export function ReadingFindings({
  dataset,
  clean,
  asTasks,
}: {
  dataset: Dataset
  clean: Cleaning[]
  asTasks?: boolean
}) {
  const questions = useQuestions(dataset)
  const { data } = useQuery({ ...inspectionQuery(dataset, clean), placeholderData: keepPreviousData })
  if (!data) return null
  return (
    <>
      <Questions dataset={dataset} questions={questions} />
      {data.task && questions.length === 0 && !asTasks && <FoundTaskView task={data.task} />}
      {data.notes.map((note) => (
        <Notice key={note} tone="info" title={note} />
      ))}
      <AccountingView dataset={dataset} found={data} />
      <Rejections count={data.rows - data.usable} rejected={data.rejected}>
        <SaveRejected key={dataset.id + clean.join()} source={{ path: dataset.path, ...readingOf(dataset, clean) }} />
      </Rejections>
    </>
  )
}
