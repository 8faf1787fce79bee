import { schemaViolation } from '../../../formats/json-schema'
import { strictJson, unfenced } from '../leaves'
import { byRow, type TaskMetric } from '../metric'

/**
 * Whether the reply is JSON that fits the task's schema, if it has one. A code block around it would break the program
 * that reads it, so one is allowed only where the answer has one.
 */
export const jsonValid: TaskMetric = {
  measure: byRow(({ answer, reply }, { schema }) => {
    const allowsFence = unfenced(answer.content) !== answer.content
    const value = strictJson(allowsFence ? unfenced(reply.content) : reply.content)
    return value !== undefined && (!schema || schemaViolation(value, schema, 'The reply') === null)
  }),
}
