/** What the Results tab calls things for each kind of task. */
import type { Results } from '@contract/results'
import type { TaskKind } from '@contract/task'
import { isGraded } from '../../components/task-score'

interface TaskWording {
  /** The heading above the rows that the model did worst on. */
  rowsTitle: string
  /** Says how those rows are ordered, and why they are worth reading. */
  rowsLead: string
  /** The heading above the model's wrong reply, and the one above the answer in the data. */
  reply: string
  answer: string
  /** What one entry of the scores by class is. */
  className: string
  /** The label of the link to the page that takes new rows. */
  next: string
  /** Whether answers are JSON, and so are set in a fixed-width font and checked when they are edited. */
  isJson: boolean
  /** Whether an answer is text that can be corrected on screen. */
  canCorrect: boolean
}

const plain: TaskWording = {
  rowsTitle: 'Rows that it got wrong',
  rowsLead: 'The most confident come first. When the model is sure, it may be your answer that is wrong.',
  reply: 'The model said',
  answer: 'Your answer',
  className: 'field',
  next: 'Answer new rows',
  isJson: false,
  canCorrect: true,
}

export const wording: Record<TaskKind, TaskWording> = {
  labels: {
    ...plain,
    rowsLead: 'The most confident come first. When the model is sure, it may be your label that is wrong.',
    answer: 'Your label',
    className: 'label',
    next: 'Label new rows',
  },
  json: { ...plain, isJson: true },
  tool_calls: { ...plain, className: 'tool', isJson: true, canCorrect: false },
  number: plain,
  short: plain,
  text: plain,
}

/** The heading and the lead of the list of rows. They follow the metric, since under some no reply is simply wrong. */
export function rowsWording({ kind, after }: Results): Pick<TaskWording, 'rowsTitle' | 'rowsLead'> {
  if (!isGraded(after)) return wording[kind]
  const caveat = kind === 'text' ? ' A reply in other words can score low and still be good.' : ''
  return { rowsTitle: 'Rows with the lowest scores', rowsLead: `These replies are least like your answers.${caveat}` }
}
