import type { Message } from '../../../contract/dataset'
import { byRow, type TaskMetric } from '../metric'
import { f1 } from '../overlap'
import { textOf } from '../text'

/** The scripts that are written without spaces between words. */
const UNSPACED = ['Han', 'Hiragana', 'Katakana', 'Thai', 'Lao', 'Khmer', 'Myanmar', 'Tibetan']
  .map((script) => String.raw`\p{Script=${script}}`)
  .join('')
const LETTER = String.raw`[\p{L}\p{N}]\p{M}*`
/**
 * A token is one letter of an unspaced script, or else a run of letters and digits. On ASCII text this is rouge-score's
 * default rule. That rule drops every other letter, and would give any Chinese reply a score of 0.
 */
const TOKEN = new RegExp(`(?:(?![${UNSPACED}])${LETTER})+|${LETTER}`, 'gu')

const tokensOf = (message: Message): string[] => textOf(message).toLowerCase().match(TOKEN) ?? []

/** The length of the longest common subsequence. Only one row of the usual table is kept. */
function commonLength(one: readonly string[], other: readonly string[]): number {
  const ids = new Map(other.map((token, id) => [token, id]))
  const columns = Int32Array.from(other, (token) => ids.get(token)!)
  const lengths = new Uint32Array(other.length + 1)
  for (const token of one) {
    const id = ids.get(token)
    if (id === undefined) continue
    for (let column = 0, diagonal = 0; column < columns.length; column++) {
      const above = lengths[column + 1]!
      lengths[column + 1] = columns[column] === id ? diagonal + 1 : Math.max(above, lengths[column]!)
      diagonal = above
    }
  }
  return lengths[other.length]!
}

/** The F-measure of rouge-score's `rougeL`, without stemming. */
export const rougeL: TaskMetric = {
  measure: byRow(({ answer, reply }) => {
    const [expected, given] = [tokensOf(answer), tokensOf(reply)]
    return f1(commonLength(expected, given), expected.length, given.length)
  }),
}
