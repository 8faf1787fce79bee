/** The metrics that need only the reply and the answer. Their names on screen are in contract/task-metrics.ts. */
import type { TaskMetricName } from '../../contract/task-metrics'
import type { TaskMetric } from './metric'
import { accuracy } from './scores/accuracy'
import { chrf } from './scores/chrf'
import { exact } from './scores/exact'
import { jsonExact } from './scores/json-exact'
import { jsonF1 } from './scores/json-f1'
import { jsonValid } from './scores/json-valid'
import { macroF1 } from './scores/macro-f1'
import { number } from './scores/number'
import { rougeL } from './scores/rouge-l'
import { tokenF1 } from './scores/token-f1'
import { toolCall } from './scores/tool-call'

/** A judge needs a model, so the host gets its marks and passes them to `meanOfRows`. */
export type BuiltInMetricName = Exclude<TaskMetricName, 'judge'>

export const builtInMetrics: Record<BuiltInMetricName, TaskMetric> = {
  accuracy,
  macro_f1: macroF1,
  exact,
  json_valid: jsonValid,
  json_exact: jsonExact,
  json_f1: jsonF1,
  token_f1: tokenF1,
  rouge_l: rougeL,
  chrf,
  number,
  tool_call: toolCall,
}

export const isBuiltInMetric = (name: string): name is BuiltInMetricName => Object.hasOwn(builtInMetrics, name)
