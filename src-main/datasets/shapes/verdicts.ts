/** The words that call a reply good or bad. */
import { thresholdIn } from '../../contract/dataset'

const GOOD = /^(true|\+?1(\.0)?|yes|good|correct|desirable|accepted|chosen|(thumbs[ _-]?)up|👍)$/iu
const BAD = /^(false|(0|-1)(\.0)?|no|bad|incorrect|wrong|undesirable|rejected|(thumbs[ _-]?)down|👎)$/iu

/** Words that may be a verdict on the reply, but may also describe the prompt, as a sentiment does. */
const MAYBE_GOOD =
  /^(pos(itive)?|up(vote)?|pass(ed)?|liked?|helpful|useful|safe|harmless|valid|right|ok(ay)?|great|excellent|best|better|approved?|accept|preferred|keep|win|success|satisfied|y|t|\+|✅|✓|✔)$/iu
const MAYBE_BAD =
  /^(neg(ative)?|down(vote)?|fail(ed|ure)?|disliked?|(un|not[ _-]?)(helpful|useful|safe|ok|good|satisfied)|useless|harmful|invalid|poor|terrible|worst|worse|reject|denied|dispreferred|dissatisfied|drop|discard|lose|loss|n|f|-|❌|✗|✘)$/iu

/** Returns true for a label that can only mean good, false for one that can only mean bad, and otherwise undefined. */
export const plainVerdict = (label: string) => (GOOD.test(label) ? true : BAD.test(label) ? false : undefined)

/**
 * Reads a label that is known to be a verdict. With `goodLabels`, those are good and any other is bad. Without them,
 * the result is undefined for a word that is neither.
 */
export function verdictOf(label: string, goodLabels?: string[]): boolean | undefined {
  const isSame = (good: string) =>
    good.trim().toLowerCase() === label.toLowerCase() ||
    Number(good) === Number(label) ||
    Number(label) >= (thresholdIn(good) ?? NaN)
  if (goodLabels) return goodLabels.some(isSame)
  return plainVerdict(label) ?? (MAYBE_GOOD.test(label) ? true : MAYBE_BAD.test(label) ? false : undefined)
}
