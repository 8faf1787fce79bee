/**
 * A ggml graph's shapes are fixed before it runs, but the number of tokens that each expert gets depends on the
 * router's output. So a mixture of experts first runs a forward pass that only finds the routes.
 */
import { Graph } from '../tensor/graph'
import { Storage } from '../tensor/storage'
import type { Tensor } from '../tensor/tensor'
import { chooseRoute } from './layers/experts'
import type { ModelSpec, Pass, Route, Router, Stream } from './model-spec'

export interface Routed {
  route?: Route | undefined
  /** What the layer changed in the stream. The main graph reuses it, and skips the layer's forward computation. */
  output?: Stream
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

  /** Copies out of a temporary graph the tensors of `stream` that are not in `before`, with `hidden` into `into`. */
  function saveChanges(temporary: Graph, stream: Stream, before: Stream | undefined, into: Tensor): Stream {
    const changes: Stream = { hidden: into }
    for (const [name, tensor] of Object.entries(stream)) {
      if (name !== 'hidden' && tensor === before?.[name]) continue
      temporary.keep(temporary.copyInto((changes[name] ??= storedLike(graph, tensor)), tensor))
    }
    return changes
  }

  // These outputs stand in for those of checkpointed layers, so they must be rounded as `graph` would round them.
  const newGraph = () => Object.assign(new Graph(graph.device), { byteProducts: graph.byteProducts })

  const routed: Routed[] = []
  let stream: Stream | undefined
  for (const [index, layer] of layers.entries()) {
    const { router } = layer
    using first = newGraph()
    const pass = passIn(first)
    const input = stream ?? spec.embed(pass)
    const middle = layer.mix(pass, input)
    stream = { ...stream, ...saveChanges(first, middle, stream, mixed) }
    const route = router && routeBy(router, await first.evaluate(router.scores(pass, middle.hidden), signal))
    if (!router) await first.run(signal)

    using second = newGraph()
    const changes = saveChanges(second, layer.feedForward(passIn(second), stream, route), stream, outputs[index]!)
    await second.run(signal)
    const mixedIn = Object.entries(stream).filter(([name]) => middle[name] !== input[name])
    routed.push({ route, output: { ...Object.fromEntries(mixedIn), ...changes } })
    stream = { ...stream, ...changes }
  }
  return routed
}

/** A tensor of the same shape, which lives as long as `graph`. */
function storedLike(graph: Graph, { shape }: Tensor): Tensor {
  const storage = graph.own(new Storage(graph.device, 1))
  const tensor = storage.leaf(shape)
  storage.allocate('a batch')
  return tensor
}
