/** A mixture of experts: each token goes through the top-k gated MLPs, as scored by a router. */
import type { Gguf } from '../../formats/gguf'
import type { Tensor } from '../../tensor/tensor'
import type { Pass, Route, Router } from '../model-spec'
import { damaged, settingsOf } from './settings'

export function readExpertCounts(gguf: Gguf): Pick<Router, 'count' | 'used'> {
  const setting = settingsOf(gguf)
  const [count, used] = [setting('expert_count'), setting('expert_used_count')]
  if (used > count) throw damaged(gguf, `it uses ${used} of its ${count} experts`)
  return { count, used }
}

/**
 * Picks the `used` best experts for each token. `scores` holds the router's logits, a row of `experts` for each token.
 */
export function chooseRoute(scores: Float32Array, experts: number, used: number): Route {
  const assignments = Array.from({ length: experts }, (): number[] => [])
  for (let row = 0; row < scores.length; row += experts) {
    const ranked = assignments
      .map((_, expert) => expert)
      .sort((one, other) => scores[row + other]! - scores[row + one]!)
    for (const expert of ranked.slice(0, used)) assignments[expert]!.push(row + expert)
  }
  const places = Int32Array.from(assignments.flat())
  let end = 0
  return {
    tokens: places.map((place) => Math.floor(place / experts)),
    scores: places,
    groups: Int32Array.of(0, ...assignments.map(({ length }) => (end += length))),
  }
}

interface Mixture {
  input: Tensor
  scores: Tensor
  route: Route
  /** Whether the softmax is over a token's chosen experts alone, or over all of them. */
  renormalises: boolean
  /** Applies the experts. Its input and output have one row for each assignment of the route. */
  experts: (rows: Tensor) => Tensor
}

/**
 * Sums the experts' outputs for each token, weighted by the router's softmax. The top-k choice has no gradient, so the
 * router's gradient comes through those weights.
 */
export function mix({ ops }: Pass, { input, scores, route, renormalises, experts }: Mixture): Tensor {
  const allWeights = ops.softmax(scores, renormalises ? route.scores : undefined)
  const weights = ops.rows(ops.reshape(allWeights, [1, -1]), route.scores)
  return ops.pool(ops.weigh(experts(ops.rows(input, route.tokens)), weights), route.tokens, input.shape[1])
}
