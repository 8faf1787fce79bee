/**
 * transformers' RoPE pairs row i of a head with row i + half. For the families whose RoPE pairs neighbours in
 * llama.cpp, GGUF interleaves the halves. Returns the row in transformers of each row in GGUF.
 */
export function interleavedRows(rows: number, headSize: number): Int32Array {
  return new Int32Array(rows).map(
    (_, row) => row - (row % headSize) + ((row % headSize) >> 1) + (row % 2) * (headSize / 2),
  )
}
