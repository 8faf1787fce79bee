import { byRow, type TaskMetric } from '../metric'
import { textOf } from '../text'

/** Labels must match to the letter, since two labels may differ only in case or punctuation, as `C` and `C++` do. */
export const accuracy: TaskMetric = { measure: byRow(({ answer, reply }) => textOf(answer) === textOf(reply)) }
