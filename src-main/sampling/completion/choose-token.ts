/** Chooses a token from logits. This runs for every token written, so it makes few passes over the vocabulary. */
import type { Random } from '../../formats/random'

export interface Logits {
  values: Float32Array
  /** The logarithm of the softmax's divisor. A token's log-probability is its logit less this. */
  logSum: number
}

export interface Sampling {
  temperature: number
  topP: number
  random: Random
}

type Allows = (token: number) => boolean

/** Tokens more than this many nats below the likeliest are never drawn. Each is under one chance in a billion. */
const NEGLIGIBLE = 21
/** After this many draws that the grammar refuses, it is asked about every candidate. */
const DRAWS_BEFORE_MASKING = 4

/** Rounding can put a certain token's log-probability just above zero. */
export const logProbability = ({ values, logSum }: Logits, token: number) => Math.min(0, values[token]! - logSum)

/** The `count` likeliest tokens, in order. Of two that tie, the lower id comes first. */
export function likeliest(values: Float32Array, count: number): number[] {
  const best: number[] = []
  let floor = -Infinity
  for (let token = 0; token < values.length && count > 0; token++) {
    if (values[token]! <= floor) continue
    // A closure here, as `findLastIndex` needs, would make V8 allocate a scope for every token.
    let place = best.length
    while (place > 0 && values[best[place - 1]!]! < values[token]!) place--
    best.splice(place, 0, token)
    if (best.length > count) best.pop()
    if (best.length === count) floor = values[best.at(-1)!]!
  }
  return best
}

/** Asks the grammar only about the tokens that would beat the best so far. */
function likeliestAllowed(values: Float32Array, allows: Allows): number | undefined {
  let [best, floor]: [number | undefined, number] = [undefined, -Infinity]
  for (let token = 0; token < values.length; token++) {
    if (values[token]! > floor && allows(token)) floor = values[(best = token)]!
  }
  return best
}

/** Tokens that may be drawn, each with its probability times some constant. */
interface Candidates {
  tokens: number[]
  weights: number[]
}

const total = (weights: number[]) => weights.reduce((sum, weight) => sum + weight, 0)

function keep({ tokens, weights }: Candidates, test: (token: number, weight: number) => boolean): Candidates {
  const kept: Candidates = { tokens: [], weights: [] }
  tokens.forEach((token, index) => {
    if (!test(token, weights[index]!)) return
    kept.tokens.push(token)
    kept.weights.push(weights[index]!)
  })
  return kept
}

function candidatesOf(values: Float32Array, top: number, temperature: number): Candidates {
  const found: Candidates = { tokens: [], weights: [] }
  const floor = top - NEGLIGIBLE * temperature
  for (let token = 0; token < values.length; token++) {
    if (values[token]! < floor) continue
    found.tokens.push(token)
    found.weights.push(Math.exp((values[token]! - top) / temperature))
  }
  return found
}

/** The fewest of the likeliest candidates whose probabilities add up to `topP`, and any that tie with the last. */
function nucleus(all: Candidates, topP: number): Candidates {
  const sum = total(all.weights)
  // The weights below this add up to less than what is left out, so they need not be sorted.
  const small = ((1 - topP) * sum) / all.weights.length / 2
  const sorted = Float64Array.from(all.weights.filter((weight) => weight >= small)).sort()
  let [index, reached] = [sorted.length - 1, sorted.at(-1)!]
  while (reached < topP * sum && index > 0) reached += sorted[--index]!
  return keep(all, (_, weight) => weight >= sorted[index]!)
}

function draw({ tokens, weights }: Candidates, random: Random): number | undefined {
  let left = random.next() * total(weights)
  return tokens[weights.findIndex((weight) => (left -= weight) < 0)] ?? tokens.at(-1)
}

/**
 * Draws from the tokens that both `topP` and `allows` leave, or takes the likeliest allowed token if they leave none.
 * Drawing again until a token is allowed gives the same distribution as masking first would, and is much faster. The
 * result is undefined only if no token is allowed.
 */
export function chooseToken(
  values: Float32Array,
  { temperature, topP, random }: Sampling,
  allows: Allows,
): number | undefined {
  const top = likeliest(values, 1)[0]!
  if (temperature === 0) return allows(top) ? top : likeliestAllowed(values, allows)
  const all = candidatesOf(values, values[top]!, temperature)
  const candidates = topP < 1 ? nucleus(all, topP) : all
  for (let tries = 0; tries < DRAWS_BEFORE_MASKING; tries++) {
    const token = draw(candidates, random)!
    if (allows(token)) return token
  }
  return draw(keep(candidates, allows), random) ?? likeliestAllowed(values, allows)
}
