import type { Dataset, Question } from '@contract/dataset'
import { CircleHelp } from 'lucide-react'
import { Button } from '../../components/Button'
import { FailureNotice } from '../../components/Notice'
import { useReread } from './reread'

/** Asks about the columns whose meaning is in doubt. An answer becomes part of how the dataset is read. */
export function Questions({ dataset, questions }: { dataset: Dataset; questions: Question[] }) {
  const { mutate, error, isPending, variables } = useReread(dataset)
  return (
    <>
      {questions.map(({ text, answers }, index) => (
        <div key={index} className="notice warning" role="group" aria-label={text}>
          <CircleHelp />
          <div className="grow stack snug">
            <p className="strong">{text}</p>
            <div className="row wrap answers">
              {answers.map(({ label, reading }) => (
                <Button
                  key={label}
                  disabled={isPending}
                  busy={isPending && variables === reading}
                  onClick={() => mutate(reading)}
                >
                  {label}
                </Button>
              ))}
            </div>
          </div>
        </div>
      ))}
      {error && <FailureNotice failure={error} />}
    </>
  )
}
