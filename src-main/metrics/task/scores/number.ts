import type { Message } from '../../../contract/dataset'
import { finalValue, numberOf, sameValue } from '../../answers'
import { byRow, type TaskMetric } from '../metric'

/** Groups of digits that are no one number, such as a date, a version or a list. Their last group is not their value. */
const DIGIT_GROUPS = /^[-−]?\d[\d.,'/\s]*\d\.?$/

/** An answer is a number or groups of digits alone, or a worked solution that ends in a number. */
const valueOf = ({ content }: Message) =>
  numberOf(content) !== undefined || DIGIT_GROUPS.test(content.trim()) ? content : finalValue(content)

/** Whether the reply's final value is the answer's, however each is spelled. */
export const number: TaskMetric = {
  reads: (answer) => valueOf(answer) !== undefined,
  measure: byRow(({ answer, reply }) => {
    const [expected, given] = [valueOf(answer), valueOf(reply)]
    if (expected === undefined || given === undefined) return 0
    return sameValue(given, expected)
  }),
}
