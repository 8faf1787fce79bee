import type { BenchRequest, BenchResult } from '../../contract/bench'
import { methods } from '../../contract/methods'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import { parseRecipe } from '../../contract/recipe-rules'
import { elementCount } from '../../formats/ggml-types'
import { Random } from '../../formats/random'
import { writeSyntheticModel } from '../../models/synthetic'
import { trainedCount } from '../../models/trained-shapes'
import { findDevices } from '../../tensor/device-selection'
import { steps } from '../loop'
import { budgetActivations } from '../memory'
import { openModel } from '../open-model'
import { pack } from '../packing'
import type { Rows } from '../rows'
import { setUp } from './setup'

/** Times complete training steps on a synthetic model, which it writes to `path`. */
export async function bench(
  { path, threads, shape, layers, tokens, steps: count, ...settings }: BenchRequest & { path: string; threads: number },
  { signal, report }: CallContext<Progress>,
): Promise<Omit<BenchResult, 'peak_mb'>> {
  const progress = (done: number) => report({ label: 'Timing steps', done, total: count, unit: 'rows' })
  progress(0)
  await writeSyntheticModel(path, shape, layers)
  const recipe = parseRecipe({ ...settings, model: path, data: '-', alpha: settings.rank, batch_size: 1, epochs: 1 })
  const engine = { model: path, device: recipe.device, kernels: recipe.kernels, threads }
  using model = await openModel(engine)
  budgetActivations(model, recipe)

  const random = new Random(0, 'bench')
  const randomTokens = () => new Int32Array(tokens).map(() => random.next() * model.spec.vocabulary)
  const [isPair, first, half] = [methods[recipe.method].data === 'pairs', randomTokens(), tokens >> 1]
  const sequences = isPair ? [first, randomTokens().map((token, at) => (at < half ? first[at]! : token))] : [first]
  const examples = sequences.map((sequence) => ({
    tokens: sequence,
    trained: new Uint8Array(tokens).fill(1, isPair ? half : 1),
  }))
  const rows: Rows = { count, read: (index) => ({ index, examples }), length: () => sequences.length * tokens }
  using training = await setUp(model, rows, { engine, recipe, start: null })

  const { found, kernels, warnings, isCpu } = model.device
  let [seconds, loss, minFreeBytes] = [Infinity, null as number | null, found.freeBytes]
  for await (const step of steps({ ...training, rate: () => Number(recipe.learning_rate), maxNorm: 1, signal })) {
    ;[seconds, loss] = [Math.min(seconds, step.seconds), step.loss]
    minFreeBytes = Math.min(
      minFreeBytes,
      findDevices(recipe.device).find(({ pointer }) => pointer === found.pointer)!.freeBytes,
    )
    progress(step.step)
  }

  const { shapes, adaptable, output } = model.spec
  const sizeOf = (names: Iterable<string>) => [...names].reduce((sum, name) => sum + elementCount(shapes.get(name)!), 0)
  const { tree, targets } = pack(examples)
  const multiplyAdds = sizeOf(adaptable.keys()) * tree.tokens.length + sizeOf([output]) * targets.length
  return {
    ...{ device: found.kind, kernels: kernels?.name ?? 'portable', threads, parameters: sizeOf(shapes.keys()) },
    trained_parameters: trainedCount(model.spec, recipe),
    ...{ seconds, loss, warnings, tokens_per_second: rows.length(0) / seconds },
    // LoRA takes 4 FLOPs per weight and token, forward and backward. A pair adds 2 for the reference's forward pass.
    gflops: ((isPair ? 6 : 4) * multiplyAdds) / seconds / 1e9,
    device_mb: isCpu ? null : Math.round((found.freeBytes - minFreeBytes) / 2 ** 20),
  }
}
