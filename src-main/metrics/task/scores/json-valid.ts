import { schemaViolation } from '../../../formats/json-schema'
import { strictJson } from '../leaves'
import { byRow, type TaskMetric } from '../metric'

/** Whether the reply is JSON that fits the task's schema, if it has one. The answer plays no part. */
export const jsonValid: TaskMetric = {
  measure: byRow(({ reply }, { schema }) => {
    const value = strictJson(reply.content)
    return value !== undefined && (!schema || schemaViolation(value, schema, 'The reply') === null)
  }),
}
