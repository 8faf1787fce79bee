/** How many of the likeliest tokens stand for a distribution over the whole vocabulary. */
export const TOP_K = 32
/** Each of those tokens is a class, and all other tokens together are one more. */
export const TOP_CLASSES = TOP_K + 1

/** A model's distribution over the next token at each of several places, cut down to its likeliest tokens. */
export interface TopTokens {
  /** `TOP_K` different tokens for each place, in no particular order. */
  tokens: Int32Array
  /** `TOP_CLASSES` values for each place: those tokens' log-probabilities, and then that of all the others together. */
  logProbabilities: Float32Array
}

export const emptyTopTokens = (places: number): TopTokens => ({
  tokens: new Int32Array(TOP_K * places),
  logProbabilities: new Float32Array(TOP_CLASSES * places),
})

/** A view of `length` places, from `start` on. */
export const sliceTopTokens = ({ tokens, logProbabilities }: TopTokens, start: number, length: number): TopTokens => ({
  tokens: tokens.subarray(TOP_K * start, TOP_K * (start + length)),
  logProbabilities: logProbabilities.subarray(TOP_CLASSES * start, TOP_CLASSES * (start + length)),
})
