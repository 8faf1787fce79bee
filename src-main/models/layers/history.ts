/** Lets an operation that looks back a few tokens, such as a causal convolution, go on from a saved state. */
import { listRuns } from '../../tensor/primitives'
import type { Tensor } from '../../tensor/tensor'
import type { TokenTree } from '../../tensor/token-tree'
import type { LayerPass } from './block'

const range = (first: number, count: number) => Array.from({ length: count }, (_, index) => first + index)

/**
 * Returns `compute` of `input` [channels, tokens], where each token's output reads its own row and those of its `reach`
 * nearest ancestors. A row of zeros must count as no token. In cached inference the layer's state is the last `reach`
 * rows, so `compute` is given each run as a sequence of its own, led by those rows.
 */
export function withHistory(
  pass: LayerPass,
  input: Tensor,
  reach: number,
  compute: (input: Tensor, tree: TokenTree) => Tensor,
): Tensor {
  const [channels, tokens] = input.shape
  const cached = pass.states(`blk.${pass.index}.history`, reach * channels)
  if (!cached) return compute(input, pass.tree)

  // `gathered` and `windows` index a table of the input's rows, followed by those that are `loaded` from the states.
  const list = (): number[] => []
  const [loaded, gathered, outputs, positions, ends] = [list(), list(), list(), list(), list()]
  const windows = new Map<number, number[]>()
  const load = (state: number) => range(tokens + loaded.push(...range(state * reach, reach)) - reach, reach)
  for (const { first, end, from, to } of listRuns(cached.runs)) {
    const chain = [...(windows.get(from) ?? load(from)), ...range(first, end - first)]
    const start = gathered.length
    chain.forEach((row, position) => {
      if (position >= reach) outputs.push(start + position)
      gathered.push(row)
      positions.push(position)
      ends.push(start + chain.length)
    })
    windows.set(to, chain.slice(-reach))
  }

  const { graph } = pass.ops
  const indices = (values: number[]) => graph.input(Int32Array.from(values))
  const saved = graph.reshape(cached.states, [channels, -1])
  const table = graph.concatenate([graph.contiguous(input), graph.getRows(saved, indices(loaded))], 1)
  const written = [...windows.keys()].flatMap((state) => range(state * reach, reach))
  graph.keep(graph.setRowsInPlace(saved, graph.getRows(table, indices([...windows.values()].flat())), indices(written)))

  const tree = {
    tokens: new Int32Array(gathered.length),
    positions: Int32Array.from(positions),
    ends: Int32Array.from(ends),
  }
  return graph.getRows(compute(graph.getRows(table, indices(gathered)), tree), indices(outputs))
}
