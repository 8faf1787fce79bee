/** Kahneman-Tversky optimization (Ethayarajh et al., 2024): replies that are each good or bad, with no pairs. */
import type { Recipe } from '../../contract/recipe'
import { Random } from '../../formats/random'
import type { Example } from '../../tokenization/token-file'
import type { Policy } from '../policy'
import type { Row, Rows } from '../rows'
import { sigmoid } from './math'
import type { Objective } from './objective'
import { collapse, Reference } from './reference'

type Settings = Pick<Recipe, 'beta' | 'desirable_weight' | 'undesirable_weight' | 'max_length' | 'seed'>

/** For each row, the one whose reply it borrows. Neighbours in a file often share a prompt, so the order is random. */
export function lenders(count: number, seed: number): Uint32Array {
  const order = new Random(seed, 'mismatch').permutation(count)
  const lender = new Uint32Array(count)
  order.forEach((row, place) => (lender[row] = order.at(place - 1)!))
  return lender
}

/** One example's prompt, with another's reply. */
function mismatch(asker: Example, answerer: Example, maxLength: number): Example {
  const [end, start] = [asker.trained.indexOf(1), answerer.trained.indexOf(1)]
  const join = (part: 'tokens' | 'trained') =>
    [...asker[part].subarray(0, end), ...answerer[part].subarray(start)].slice(0, maxLength)
  return { tokens: Int32Array.from(join('tokens')), trained: Uint8Array.from(join('trained')) }
}

export function kto(settings: Settings, start: Policy, rows: Rows): Objective {
  const { beta } = settings
  const reference = new Reference(start, 2 * rows.count)
  const lender = lenders(rows.count, settings.seed)

  /** How far the policy has moved, judged on replies that do not answer their prompts. It has no gradient. */
  async function batchStatistic(batch: readonly Row[], policy: Policy, signal?: AbortSignal): Promise<number> {
    const mismatched = batch.map(({ index, examples }) => ({
      index: rows.count + index,
      examples: [mismatch(examples[0]!, rows.read(lender[index]!).examples[0]!, settings.max_length)],
    }))
    await reference.learn(mismatched, signal)
    let sum = 0
    for await (const [row, values] of policy.predict(mismatched, signal)) sum += reference.logRatios(row, values)[0]!
    return sum
  }

  return {
    reference,
    batchStatistic,
    async prepare(batch, policy, signal, batchMean) {
      await reference.learn(batch, signal)
      const kl = Math.max(0, batchMean ?? (await batchStatistic(batch, policy, signal)) / batch.length)
      return (row, logProbabilities) => {
        const ratio = reference.logRatios(row, logProbabilities)[0]!
        const { unwanted } = row.examples[0]!
        const [sign, weight] = unwanted ? [-1, settings.undesirable_weight] : [1, settings.desirable_weight]
        const value = sigmoid(sign * beta * (ratio - kl))
        return {
          loss: weight * (1 - value),
          count: 1,
          gradients: [-weight * sign * beta * value * (1 - value)],
          measures: { kl, [unwanted ? 'rejected_reward' : 'chosen_reward']: beta * ratio },
        }
      }
    },
    // The loss is bounded, so it cannot show a divergence.
    divergenceThreshold: () => Infinity,
    warning: (score) => collapse(score, beta, rows.count),
  }
}
