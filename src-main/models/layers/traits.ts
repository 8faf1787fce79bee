/** Where one architecture differs from another. */
export interface Traits {
  pairs: 'adjacent' | 'halves'
  gate: 'swiglu' | 'geglu'
  /** On the query, the key and the value. */
  biases?: boolean
  /** On each head of the query and the key. */
  headNorms?: boolean
  /** On what each block adds. */
  outputNorms?: boolean
  /** By the root of the width. */
  scalesEmbedding?: boolean
  /** Scores are divided by its root. It is the size of a head, unless given. */
  scoreSize?: number | undefined
  scoreCap?: number | undefined
  logitCap?: number | undefined
  /** All but the last layer of each `period` see only a window, and may rotate in another way. */
  local?: { window: number; period: number; rotation: { base?: number; scale?: number } } | undefined
  experts?: { shared: boolean; renormalises: boolean }
}
