/** The usual layer: two blocks, each of which reads the normalised residual stream and adds its output to it. */
import type { Tensor } from '../../tensor/tensor'
import type { Layer, Pass, Route, Stream } from '../model-spec'
import { type Block, nameWeights, withinLayer } from './block'

/** A block, and the GGUF names of the RMS norms of its input and, in some families, of its output. */
interface Half {
  block: Block
  norm: string
  postNorm?: string | undefined
}

interface Residual {
  width: number
  epsilon: number
  mixer: Half
  feedForward: Half
}

export function residualLayer(index: number, { width, epsilon, mixer, feedForward }: Residual): Layer {
  const norms = [mixer, feedForward].flatMap(({ norm, postNorm }) => (postNorm ? [norm, postNorm] : [norm]))
  const normalise = (pass: Pass, norm: string, input: Tensor) =>
    pass.ops.rmsNorm(input, withinLayer(pass, index).own(`${norm}.weight`), epsilon)

  function through({ block, norm, postNorm }: Half, pass: Pass, stream: Stream, route?: Route): Stream {
    const output = block.apply(withinLayer(pass, index), normalise(pass, norm, stream.hidden), route)
    return { ...stream, hidden: pass.ops.add(stream.hidden, postNorm ? normalise(pass, postNorm, output) : output) }
  }

  const { router } = feedForward.block
  return {
    kind: `${mixer.block.kind}, ${feedForward.block.kind}`,
    ...nameWeights(index, {
      ...mixer.block.weights,
      ...feedForward.block.weights,
      ...Object.fromEntries(norms.map((norm) => [`${norm}.weight`, { shape: [width] }])),
    }),
    activationFloats: norms.length * width + mixer.block.activationFloats + feedForward.block.activationFloats,
    cacheFloats: mixer.block.cacheFloats ?? 0,
    stateFloats: mixer.block.stateFloats,
    mix: (pass, stream) => through(mixer, pass, stream),
    feedForward: (pass, stream, route) => through(feedForward, pass, stream, route),
    router: router && {
      ...router,
      scores: (pass, hidden) => router.scores(withinLayer(pass, index), normalise(pass, feedForward.norm, hidden)),
    },
  }
}
