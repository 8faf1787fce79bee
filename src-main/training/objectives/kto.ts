/** Kahneman-Tversky optimization (Ethayarajh et al., 2024): replies that are each good or bad, with no pairs. */
import type { Recipe } from '../../contract/recipe'
import { Random } from '../../formats/random'
import type { Example } from '../../tokenization/token-file'
import type { Policy } from '../policy'
import type { Row, Rows } from '../rows'
import { sigmoid } from './math'
import type { Objective } from './objective'
import { collapseWarning, ReferenceCache } from './reference'

type Settings = Pick<Recipe, 'beta' | 'desirable_weight' | 'undesirable_weight' | 'max_length' | 'seed'>

/**
 * For each row, returns the row whose reply is paired with its prompt in the KL estimate. The pairing is random,
 * because neighbours in a file often share a prompt.
 */
export function mismatchPartners(count: number, seed: number): Uint32Array {
  const order = new Random(seed, 'mismatch').permutation(count)
  const partners = new Uint32Array(count)
  order.forEach((row, place) => (partners[row] = order.at(place - 1)!))
  return partners
}

/** Joins one example's prompt to another's reply. */
function mismatchedExample(promptFrom: Example, replyFrom: Example, maxLength: number): Example {
  const [end, start] = [promptFrom.trained.indexOf(1), replyFrom.trained.indexOf(1)]
  const join = (part: 'tokens' | 'trained') =>
    [...promptFrom[part].subarray(0, end), ...replyFrom[part].subarray(start)].slice(0, maxLength)
  return { tokens: Int32Array.from(join('tokens')), trained: Uint8Array.from(join('trained')) }
}

export function kto(settings: Settings, referencePolicy: Policy, rows: Rows): Objective {
  const { beta } = settings
  // The second half of the cache holds the mismatched examples.
  const referenceCache = new ReferenceCache(referencePolicy, 2 * rows.count)
  const partners = mismatchPartners(rows.count, settings.seed)

  /**
   * Returns the summed log-ratio of policy to reference on mismatched replies. Its mean is KTO's estimate of the KL
   * divergence, through which no gradient flows.
   */
  async function batchStatistic(batch: readonly Row[], policy: Policy, signal?: AbortSignal) {
    const mismatched = batch.map(({ index, examples }) => ({
      index: rows.count + index,
      examples: [mismatchedExample(examples[0]!, rows.read(partners[index]!).examples[0]!, settings.max_length)],
    }))
    await referenceCache.precompute(mismatched, signal)
    let sum = 0
    for await (const [row, values] of policy.predict(mismatched, signal))
      sum += referenceCache.logRatios(row, values)[0]!
    return { sum, count: batch.length }
  }

  return {
    referenceCache,
    batchStatistic,
    async prepare(batch, policy, signal, totals) {
      await referenceCache.precompute(batch, signal)
      const { sum, count } = totals ?? (await batchStatistic(batch, policy, signal))
      const kl = Math.max(0, sum / count)
      return (row, logProbabilities) => {
        const logRatio = referenceCache.logRatios(row, logProbabilities)[0]!
        const { unwanted } = row.examples[0]!
        const [sign, weight] = unwanted ? [-1, settings.undesirable_weight] : [1, settings.desirable_weight]
        const value = sigmoid(sign * beta * (logRatio - kl))
        return {
          loss: weight * (1 - value),
          count: 1,
          gradients: [-weight * sign * beta * value * (1 - value)],
          measures: { kl, [unwanted ? 'rejected_reward' : 'chosen_reward']: beta * logRatio },
        }
      }
    },
    // The loss is bounded, so it cannot show a divergence.
    divergenceThreshold: () => Infinity,
    warning: (score) => collapseWarning(score, beta, rows.count),
  }
}
