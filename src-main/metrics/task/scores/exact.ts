import { byRow, type TaskMetric } from '../metric'
import { squadWords } from '../text'

/** SQuAD's exact match. */
export const exact: TaskMetric = {
  measure: byRow(({ answer, reply }) => squadWords(answer).join(' ') === squadWords(reply).join(' ')),
}
