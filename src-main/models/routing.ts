/**
 * A ggml graph's shapes are fixed before it runs, but the number of tokens that each expert gets depends on the
 * router's output. So a mixture of experts first runs a forward pass that only finds the routes.
 */
import { Graph } from '../tensor/graph'
import { Storage } from '../tensor/storage'
import type { Tensor } from '../tensor/tensor'
import { chooseRoute } from './layers/experts'
import type { ModelSpec, Pass, Route, Router } from './model-spec'

export interface Routed {
  route?: Route | undefined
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
  const { layers } = spec
  if (!layers.some(({ router }) => router)) return []
  const { graph } = ops
  const tokens = tree.tokens.length
  const routeBy = ({ count, used }: Router, scores: Float32Array = new Float32Array(tokens * count)) =>
    chooseRoute(scores, count, used)
  if (graph.isForMeasuring) return layers.map(({ router }) => ({ route: router && routeBy(router) }))

  const storage = graph.own(new Storage(graph.device, layers.length + 1))
  const leaf = () => storage.leaf([spec.width, tokens])
  const [mixed, outputs] = [leaf(), layers.map(leaf)]
  storage.allocate('a batch')

  const routed: Routed[] = []
  for (const [index, layer] of layers.entries()) {
    const [input, output, { router }] = [outputs[index - 1], outputs[index]!, layer]
    using first = new Graph(graph.device)
    const pass = passIn(first)
    const { hidden, ...others } = layer.mix(pass, input ? { hidden: input } : spec.embed(pass))
    if (Object.keys(others).length > 0) throw new Error('The routing pass carries only the residual stream.')
    first.keep(first.copyInto(mixed, hidden))
    const route = router && routeBy(router, await first.evaluate(router.scores(pass, hidden), signal))
    if (!router) await first.run(signal)

    using second = new Graph(graph.device)
    second.keep(second.copyInto(output, layer.feedForward(passIn(second), { hidden: mixed }, route).hidden))
    await second.run(signal)
    routed.push({ route, output })
  }
  return routed
}
