import { leafKey, leavesOfText } from '../leaves'
import { byRow, type TaskMetric } from '../metric'
import { f1, sharedCount } from '../overlap'

const keysOf = (text: string) => leavesOfText(text)?.map(leafKey) ?? []

/** The F1 of a row's (path, value) leaves. A reply that is not JSON has none, and scores 0. */
export const jsonF1: TaskMetric = {
  reads: ({ content }) => leavesOfText(content) !== undefined,
  measure: byRow(({ answer, reply }) => {
    const [expected, given] = [keysOf(answer.content), keysOf(reply.content)]
    return f1(sharedCount(expected, given), expected.length, given.length)
  }),
}
