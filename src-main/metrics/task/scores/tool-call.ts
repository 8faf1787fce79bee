import type { Message } from '../../../contract/dataset'
import { callsOf } from '../calls'
import { leavesOf, structureKey } from '../leaves'
import { byRow, type TaskMetric } from '../metric'

function keyOf(message: Message): string {
  const calls = callsOf(message).map((call) => structureKey(leavesOf({ ...call })))
  return JSON.stringify(calls.sort())
}

/**
 * Whether the reply makes the answer's calls and no others, in any order, with equal arguments. Where the answer calls
 * nothing, any reply that calls nothing is right.
 */
export const toolCall: TaskMetric = { measure: byRow(({ answer, reply }) => keyOf(answer) === keyOf(reply)) }
