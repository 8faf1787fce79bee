import type { Message } from '../../../contract/dataset'
import { finalValue, numberOf, sameValue } from '../../answers'
import { byRow, type TaskMetric } from '../metric'

/** An answer is a number alone, or a worked solution that ends in one. */
const valueOf = ({ content }: Message) => (numberOf(content) === undefined ? finalValue(content) : content)

/** Whether the reply's final value is the answer's, however each is spelled. */
export const number: TaskMetric = {
  reads: (answer) => valueOf(answer) !== undefined,
  measure: byRow(({ answer, reply }) => {
    const [expected, given] = [valueOf(answer), valueOf(reply)]
    if (expected === undefined || given === undefined) return 0
    return sameValue(given, expected)
  }),
}
