/**
 * A ggml graph's shapes are fixed before it runs, but the number of tokens that each expert gets depends on the
 * router's output. So a mixture of experts first runs a forward pass that only finds the routes.
 */
import { Graph } from '../tensor/graph'
import { Storage } from '../tensor/storage'
import type { Tensor } from '../tensor/tensor'
import { chooseRoute } from './layers/experts'
import type { ModelSpec, Pass, Route } from './model-spec'

export interface Routed {
  route: Route
  /** The layer's output in the routing pass. The main graph reuses it, and skips the layer's forward computation. */
  output?: Tensor
}

/** Runs the model one layer at a time, in temporary graphs. The outputs live as long as the graph of `ops`. */
export async function findRoutes(
  spec: ModelSpec,
  { ops, tree }: Pass,
  passIn: (graph: Graph) => Pass,
  signal?: AbortSignal,
): Promise<Routed[]> {
  const { layers, router } = spec
  if (!router) return []
  const { graph } = ops
  const tokens = tree.tokens.length
  const routeBy = (scores: Float32Array) => chooseRoute(scores, router.count, router.used)
  if (graph.isForMeasuring)
    return new Array<Routed>(layers).fill({ route: routeBy(new Float32Array(tokens * router.count)) })

  const storage = graph.own(new Storage(graph.device, layers + 1))
  const shape = [spec.width, tokens]
  const [attended, ...outputs] = Array.from({ length: layers + 1 }, () => storage.leaf(shape)) as [Tensor, ...Tensor[]]
  storage.allocate('a batch')

  const routed: Routed[] = []
  for (const [index, output] of outputs.entries()) {
    using first = new Graph(graph.device)
    const pass = passIn(first)
    const hidden = spec.attend(pass, index, outputs[index - 1] ?? spec.embed(pass))
    first.keep(first.copyInto(attended, hidden))
    const route = routeBy(await first.evaluate(router.scores(pass, index, hidden), signal))

    using second = new Graph(graph.device)
    second.keep(second.copyInto(output, spec.feedForward(passIn(second), index, attended, route)))
    await second.run(signal)
    routed.push({ route, output })
  }
  return routed
}
