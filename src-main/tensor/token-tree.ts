/**
 * Sequences packed into one array as a prefix tree, so that a shared prefix is stored once. Tokens are in depth-first
 * order, so token `j` is token `i` or one of its ancestors exactly when `j ≤ i < ends[j]`. That test is the attention
 * mask.
 */
export interface TokenTree {
  tokens: Int32Array
  /** Each token's position in its own sequence. */
  positions: Int32Array
  /** For each token, the index one past its last descendant. */
  ends: Int32Array
}
