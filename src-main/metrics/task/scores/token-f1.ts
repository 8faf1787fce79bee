import { byRow, type TaskMetric } from '../metric'
import { f1, sharedCount } from '../overlap'
import { squadWords } from '../text'

/** SQuAD's F1 over words. As in SQuAD 2.0, a reply with no words is right when the answer has none. */
export const tokenF1: TaskMetric = {
  measure: byRow(({ answer, reply }) => {
    const [expected, given] = [squadWords(answer), squadWords(reply)]
    return expected.length + given.length === 0 ? 1 : f1(sharedCount(expected, given), expected.length, given.length)
  }),
}
