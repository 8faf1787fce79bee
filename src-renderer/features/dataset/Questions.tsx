import './dataset.css'
import type { Dataset, Question, Reading } from '@contract/dataset'
import { CircleHelp } from 'lucide-react'
import type { ReactNode } from 'react'
import { call } from '../../api/connection'
import { queryClient } from '../../api/queries'
import { useStore } from '../../api/store'
import { Task } from '../../api/task'
import { Button } from '../../components/Button'
import { FailureNotice } from '../../components/Notice'
import { TaskView } from '../../components/Progress'
import { useReread } from './reread'

interface QuestionListProps {
  questions: Question[]
  onAnswer: (reading: Reading) => void
  /** The answer that is being applied, if any. */
  pending?: Reading | undefined
  /** Further buttons to offer beside the answers. */
  children?: ReactNode
}

const fetching = new Task<unknown>()
/** The queries whose answers change once pictures have been fetched. */
const READINGS = ['inspection', 'report', 'rows', 'estimate']

function fetchPictures(list: string, onFetched: () => void): void {
  fetching.start(
    (options) => call('datasets.fetchPictures', { list }, options),
    () => {
      for (const name of READINGS) void queryClient.invalidateQueries({ queryKey: [name] })
      onFetched()
    },
  )
}

/** Asks about the columns whose meaning is in doubt, and for consent to fetch pictures from their addresses. */
export function QuestionList({ questions, onAnswer, pending, children }: QuestionListProps) {
  const isFetching = useStore(fetching).status === 'working'
  return questions.map(({ text, file, answers }, index) => (
    <div key={index} className="notice warning" role="group" aria-label={text}>
      <CircleHelp />
      <div className="grow stack snug">
        <p className="strong">
          {file && <span className="muted">{file}: </span>}
          {text}
        </p>
        <div className="row wrap answers">
          {answers.map(({ label, reading, fetch }) => (
            <Button
              key={label}
              disabled={!!pending || isFetching}
              busy={pending === reading}
              onClick={() => (fetch ? fetchPictures(fetch, () => onAnswer(reading)) : onAnswer(reading))}
            >
              {label}
            </Button>
          ))}
          {!isFetching && children}
        </div>
        {answers.some(({ fetch }) => fetch) && <TaskView task={fetching} waiting="Fetching the pictures" />}
      </div>
    </div>
  ))
}

/** Asks a dataset's questions. An answer becomes part of how the dataset is read. */
export function Questions({ dataset, questions }: { dataset: Dataset; questions: Question[] }) {
  const { mutate, error, isPending, variables } = useReread(dataset)
  return (
    <>
      <QuestionList questions={questions} onAnswer={mutate} pending={isPending ? variables : undefined} />
      {error && <FailureNotice failure={error} />}
    </>
  )
}
