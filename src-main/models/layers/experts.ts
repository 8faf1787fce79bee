/** A mixture of experts: each token goes through the few gated blocks that a router scores highest. */
import type { Tensor } from '../../tensor/tensor'
import type { Pass, Route } from '../model-spec'

/** `scores` has a row of `experts` for each token. */
export function chooseRoute(scores: Float32Array, experts: number, used: number): Route {
  const visits = Array.from({ length: experts }, (): number[] => [])
  for (let row = 0; row < scores.length; row += experts) {
    const ranked = visits.map((_, expert) => expert).sort((one, other) => scores[row + other]! - scores[row + one]!)
    for (const expert of ranked.slice(0, used)) visits[expert]!.push(row + expert)
  }
  const places = Int32Array.from(visits.flat())
  let end = 0
  return {
    tokens: places.map((place) => Math.floor(place / experts)),
    scores: places,
    groups: Int32Array.of(0, ...visits.map(({ length }) => (end += length))),
  }
}

interface Mixture {
  input: Tensor
  scores: Tensor
  route: Route
  /** Whether a token's shares add up to 1 among its own experts, or only among all. */
  renormalises: boolean
  /** Takes and gives a row for each visit. */
  experts: (rows: Tensor) => Tensor
}

/** The choice of experts is a constant. The router's gradient comes through their shares. */
export function mix({ ops }: Pass, { input, scores, route, renormalises, experts }: Mixture): Tensor {
  const everyShare = ops.softmax(scores, renormalises ? route.scores : undefined)
  const shares = ops.rows(ops.reshape(everyShare, [1, -1]), route.scores)
  return ops.pool(ops.weigh(experts(ops.rows(input, route.tokens)), shares), route.tokens, input.shape[1])
}
