import type { TaskMetric } from '../metric'
import { f1 } from '../overlap'
import { textOf } from '../text'

/**
 * The mean F1 of every label that is an answer or a reply, as scikit-learn's `f1_score(average="macro")` gives it. A
 * label that is never predicted scores 0.
 */
export const macroF1: TaskMetric = {
  measure(rows) {
    const ids = new Map<string, number>()
    const idOf = (label: string) => ids.get(label) ?? ids.set(label, ids.size).size - 1
    const answers = Uint32Array.from(rows, ({ answer }) => idOf(textOf(answer)))
    const replies = Uint32Array.from(rows, ({ reply }) => idOf(textOf(reply)))
    return {
      rows: rows.length,
      scoreOf(counts) {
        const [right, expected, given] = [
          new Uint32Array(ids.size),
          new Uint32Array(ids.size),
          new Uint32Array(ids.size),
        ]
        for (let row = 0; row < counts.length; row++) {
          expected[answers[row]!]! += counts[row]!
          given[replies[row]!]! += counts[row]!
          if (answers[row] === replies[row]) right[answers[row]!]! += counts[row]!
        }
        let [sum, labels] = [0, 0]
        for (let id = 0; id < ids.size; id++) {
          // A resample may hold no row of a rare label, which then has no score.
          if (expected[id]! + given[id]! > 0) labels++
          sum += f1(right[id]!, expected[id]!, given[id]!)
        }
        return sum / labels
      },
    }
  },
}
