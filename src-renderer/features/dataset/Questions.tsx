import './dataset.css'
import type { Dataset, Question, Reading } from '@contract/dataset'
import { CircleHelp } from 'lucide-react'
import { Button } from '../../components/Button'
import { FailureNotice } from '../../components/Notice'
import { useReread } from './reread'

interface QuestionListProps {
  questions: Question[]
  onAnswer: (reading: Reading) => void
  /** The answer that is being applied, if any. */
  pending?: Reading | undefined
}

/** Asks about the columns whose meaning is in doubt. */
export function QuestionList({ questions, onAnswer, pending }: QuestionListProps) {
  return questions.map(({ text, file, answers }, index) => (
    <div key={index} className="notice warning" role="group" aria-label={text}>
      <CircleHelp />
      <div className="grow stack snug">
        <p className="strong">
          {file && <span className="muted">{file}: </span>}
          {text}
        </p>
        <div className="row wrap answers">
          {answers.map(({ label, reading }) => (
            <Button key={label} disabled={!!pending} busy={pending === reading} onClick={() => onAnswer(reading)}>
              {label}
            </Button>
          ))}
        </div>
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
