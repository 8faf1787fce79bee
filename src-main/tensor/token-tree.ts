/**
 * Sequences packed side by side, with a shared beginning stored once. Tokens are in depth-first order, so token `j`
 * comes before token `i` in some sequence, or is `i`, exactly when `j ≤ i < ends[j]`. That is the attention mask.
 */
export interface TokenTree {
  tokens: Int32Array
  /** Each token's place in its own sequence. */
  positions: Int32Array
  /** One past the last token that follows from each token. */
  ends: Int32Array
}
