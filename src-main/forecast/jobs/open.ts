import { architectureOf, type ForecasterCard, minBytes } from '../../contract/forecaster'
import type { InferenceJob } from '../../contract/workers/forecaster'
import { Random } from '../../formats/random'
import { Device } from '../../tensor/device'
import { Graph } from '../../tensor/graph'
import { openOnVerifiedDevice } from '../../training/device-check'
import { Forecaster } from '../forecaster'
import { readCard } from '../forecaster-file'
import { type Frames, windowAt } from '../windows'

/** Returns frames of random noise, for timing a model or checking a device without real data. */
export function syntheticFrames({ grid, statistics }: ForecasterCard): Frames {
  const random = new Random(0, 'made-up frames')
  const channels = grid.channels.length
  const values = new Float32Array(grid.height.values.length * grid.width.values.length * channels).map(
    (_, index) => statistics.mean[index % channels]! + statistics.deviation[index % channels]! * random.next(),
  )
  return { read: (index) => (index % 2 ? values.slice() : values.toReversed()) }
}

/**
 * Computes a gradient for the device check, with a one-layer copy of the model. All its weights are random, since a
 * weight of zero would make other gradients zero.
 */
async function sampleGradient({ device, card }: Forecaster): Promise<Float32Array> {
  using model = new Forecaster(device, { ...card, settings: { ...card.settings, layers: 1 } })
  const random = new Random(0, 'device check')
  for (const weight of model.parameters.byName.values())
    weight.write(weight.read().map(() => (random.next() - 0.5) / 4))
  using graph = new Graph(device)
  model.addGradientPass(graph, windowAt(syntheticFrames(card), [0], model, 1), 1, () => {})
  await graph.run()
  return model.parameters.gradients.whole.read()
}

/** A forecaster that owns its device, and releases it when it is disposed of. */
class OnOwnDevice extends Forecaster {
  override [Symbol.dispose](): void {
    super[Symbol.dispose]()
    this.device[Symbol.dispose]()
  }
}

/** Opens a device, checks its results, and creates a forecaster on it. The weights are still all zero. */
export function openForecaster(engine: InferenceJob['engine'], card: ForecasterCard): Promise<Forecaster> {
  const needed = minBytes(architectureOf(card.settings, card.grid))
  const open = (device: typeof engine.device) => new OnOwnDevice(new Device({ ...engine, device }, needed), card)
  return openOnVerifiedDevice(engine.device, open, sampleGradient)
}

export async function openTrained({ engine, weights }: InferenceJob): Promise<Forecaster> {
  const model = await openForecaster(engine, await readCard(weights))
  try {
    await model.load(weights)
    return model
  } catch (error) {
    model[Symbol.dispose]()
    throw error
  }
}
