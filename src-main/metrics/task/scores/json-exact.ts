import { leavesOfText, structureKey } from '../leaves'
import { byRow, type TaskMetric } from '../metric'

/** Whether the reply is the same JSON value as the answer. The order of keys does not count, and that of a list does. */
export const jsonExact: TaskMetric = {
  reads: ({ content }) => leavesOfText(content) !== undefined,
  measure: byRow(({ answer, reply }) => {
    const [expected, given] = [leavesOfText(answer.content), leavesOfText(reply.content)]
    return expected && given ? structureKey(expected) === structureKey(given) : 0
  }),
}
