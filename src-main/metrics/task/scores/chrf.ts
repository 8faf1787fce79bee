import type { Message } from '../../../contract/dataset'
import type { AnsweredRow, TaskMetric } from '../metric'
import { sharedCount } from '../overlap'
import { splitOnSpace, textOf } from '../text'

/** sacrebleu's defaults: runs of up to six characters, with recall weighing twice as much as precision. */
const ORDERS = [1, 2, 3, 4, 5, 6]
const BETA = 2
/** For each order, a row has three counts of n-grams: those shared, the answer's and the reply's. */
const WIDTH = 3 * ORDERS.length

/** A text's n-grams of each order. They are made of code points, and white space is ignored. */
function ngramsOf(message: Message): string[][] {
  const characters = [...splitOnSpace(textOf(message)).join('')]
  let ngrams = characters
  return ORDERS.map((order) => {
    if (order > 1) ngrams = ngrams.slice(0, -1).map((ngram, start) => ngram + characters[start + order - 1]!)
    return ngrams
  })
}

function statisticsOf({ answer, reply }: AnsweredRow): number[] {
  const given = ngramsOf(reply)
  // An answer that is too short for an order does not count against the reply's n-grams of that order.
  return ngramsOf(answer).flatMap((expected, index) =>
    expected.length === 0 ? [0, 0, 0] : [sharedCount(expected, given[index]!), expected.length, given[index]!.length],
  )
}

/** Precision and recall are each averaged over the orders that both sides have, and then combined. */
function fScore(statistics: ArrayLike<number>): number {
  let [precision, recall, orders] = [0, 0, 0]
  for (let at = 0; at < WIDTH; at += 3) {
    const [shared, expected, given] = [statistics[at]!, statistics[at + 1]!, statistics[at + 2]!]
    if (expected === 0 || given === 0) continue
    precision += shared / given
    recall += shared / expected
    orders++
  }
  return precision === 0 ? 0 : ((1 + BETA ** 2) * precision * recall) / (BETA ** 2 * precision + recall) / orders
}

/**
 * sacrebleu's chrF, divided by 100. The score is its corpus score, which pools the counts of all rows. A row's own is
 * its sentence score, so the score is not the mean of the rows'.
 */
export const chrf: TaskMetric = {
  measure(rows) {
    const statistics = rows.map(statisticsOf)
    const packed = Float64Array.from(statistics.flat())
    return {
      rows: rows.length,
      values: statistics.map(fScore),
      scoreOf(counts) {
        const sums = new Float64Array(WIDTH)
        for (let row = 0; row < counts.length; row++) {
          const count = counts[row]!
          if (count > 0) for (let at = 0; at < WIDTH; at++) sums[at]! += count * packed[row * WIDTH + at]!
        }
        return fScore(sums)
      },
    }
  },
}
