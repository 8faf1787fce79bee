import type { BenchRequest, BenchResult } from '../../contract/bench'
import { methods } from '../../contract/methods'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import { parseRecipe } from '../../contract/recipe-rules'
import { elementCount } from '../../formats/ggml-types'
import { Random } from '../../formats/random'
import { writeMadeUp } from '../../models/made-up'
import { findDevices } from '../../tensor/devices'
import { steps } from '../loop'
import { budgetActivations } from '../memory'
import { openModel } from '../open-model'
import { pack } from '../packing'
import type { Rows } from '../rows'
import { setUp } from './setup'

/** Takes whole steps as a run does, on a model that it writes to `path`. */
export async function bench(
  { path, threads, shape, layers, tokens, steps: count, ...settings }: BenchRequest & { path: string; threads: number },
  { signal, report }: CallContext<Progress>,
): Promise<Omit<BenchResult, 'peak_mb'>> {
  const progress = (done: number) => report({ label: 'Timing steps', done, total: count, unit: 'rows' })
  progress(0)
  await writeMadeUp(path, shape, layers)
  const recipe = parseRecipe({ ...settings, model: path, data: '-', alpha: settings.rank, batch_size: 1, epochs: 1 })
  const engine = { model: path, device: recipe.device, kernels: recipe.kernels, threads }
  using model = await openModel(engine)
  budgetActivations(model, recipe)

  const random = new Random(0, 'bench')
  const draw = () => new Int32Array(tokens).map(() => random.next() * model.spec.vocabulary)
  const [isPair, first, half] = [methods[recipe.method].data === 'pairs', draw(), tokens >> 1]
  const sides = isPair ? [first, draw().map((token, at) => (at < half ? first[at]! : token))] : [first]
  const examples = sides.map((side) => ({ tokens: side, trained: new Uint8Array(tokens).fill(1, isPair ? half : 1) }))
  const rows: Rows = { count, read: (index) => ({ index, examples }), length: () => sides.length * tokens }
  using training = await setUp(model, rows, { engine, recipe, start: null })

  const { found, kernels, warnings, isCpu } = model.device
  let [seconds, loss, leastFree] = [Infinity, null as number | null, found.freeBytes]
  for await (const step of steps({ ...training, rate: () => recipe.learning_rate, maxNorm: 1, signal })) {
    ;[seconds, loss] = [Math.min(seconds, step.seconds), step.loss]
    leastFree = Math.min(
      leastFree,
      findDevices(recipe.device).find(({ pointer }) => pointer === found.pointer)!.freeBytes,
    )
    progress(step.step)
  }

  const { shapes, adaptable, output } = model.spec
  const sizeOf = (names: Iterable<string>) => [...names].reduce((sum, name) => sum + elementCount(shapes.get(name)!), 0)
  const { tree, targets } = pack(examples)
  const products = sizeOf(adaptable) * tree.tokens.length + sizeOf([output]) * targets.length
  return {
    ...{ device: found.kind, kernels: kernels?.name ?? 'portable', threads, parameters: sizeOf(shapes.keys()) },
    ...{ seconds, loss, warnings, tokens_per_second: rows.length(0) / seconds },
    // A pair also goes forward under its reference.
    gflops: ((isPair ? 6 : 4) * products) / seconds / 1e9,
    device_mb: isCpu ? null : Math.round((found.freeBytes - leastFree) / 2 ** 20),
  }
}
