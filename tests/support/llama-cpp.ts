import { Context } from '../../src-main/sampling/context'
import { quietenLog } from '../../src-main/tensor/ggml/llama-log'

/** llama.cpp's logits after each token. */
export async function llamaCppLogits(path: string, tokens: Int32Array, adapter: string | null = null) {
  using _log = quietenLog()
  using context = await Context.open(path, 'cpu', { cells: 256, sequences: 1 })
  await context.useAdapter(adapter)
  const [sequence, logits] = [context.fork(), [] as number[][]]
  for (const token of tokens) logits.push([...(await context.read(sequence, [token]))])
  return logits
}

export function meanLoss(logits: number[][], tokens: Int32Array): number {
  const lossAt = (row: number[], next: number) =>
    Math.log(row.reduce((sum, each) => sum + Math.exp(each), 0)) - row[next]!
  return [...tokens.slice(1)].reduce((sum, next, place) => sum + lossAt(logits[place]!, next), 0) / (tokens.length - 1)
}
