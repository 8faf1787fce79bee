import type { Question, Reading } from '@contract/dataset'
import { useStore } from '../../api/store'
import type { Task, TaskState } from '../../api/task'
import { Button } from '../../components/Button'
import { TaskView } from '../../components/Progress'
import { QuestionList } from './Questions'

/** The questions with which a task stopped to ask before it fetches pictures. */
export const consentAskedBy = (state: TaskState<unknown>): Question[] =>
  state.status === 'failed' && state.failure.code === 'not_approved' ? (state.failure.questions ?? []) : []

/** Shows a task that reads data. One that needs consent has not gone wrong, so it shows a question and no error. */
export function ReadingTask<Result>({ task, onAnswer }: { task: Task<Result>; onAnswer: (reading: Reading) => void }) {
  const questions = consentAskedBy(useStore(task))
  if (questions.length === 0) return <TaskView task={task} waiting="Reading the file" />
  return (
    <QuestionList questions={questions} onAnswer={onAnswer}>
      <Button onClick={task.reset}>Cancel</Button>
    </QuestionList>
  )
}
