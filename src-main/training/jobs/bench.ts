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
import type { Example } from '../../tokenization/token-file'
import { steps } from '../loop'
import { budgetActivations } from '../memory'
import { openModel } from '../open-model'
import { pack } from '../packing'
import type { Rows } from '../rows'
import { setUp } from './setup'

/** Times complete training steps on a synthetic model, which it writes to `path`. */
export async function bench(
  request: BenchRequest & { path: string; threads: number },
  { signal, report }: CallContext<Progress>,
): Promise<Omit<BenchResult, 'peak_mb'>> {
  const { path, threads, shape, layers, tokens, batch, steps: count, ...settings } = request
  const progress = (done: number) => report({ label: 'Timing steps', done, total: count, unit: 'rows' })
  progress(0)
  await writeSyntheticModel(path, shape, layers)
  const isPair = methods[settings.method].data === 'pairs'
  const prompt = isPair ? tokens >> 1 : 1
  const sizes = batch ?? [{ prompt, reply: tokens - prompt }]
  const fixed = { model: path, data: '-', alpha: settings.rank, batch_size: sizes.length, epochs: 1 }
  const recipe = parseRecipe({ ...settings, ...fixed, shuffle: 'batch' })
  const engine = { model: path, device: recipe.device, kernels: recipe.kernels, threads }
  using model = await openModel(engine)
  budgetActivations(model, recipe)

  const random = new Random(0, 'bench')
  const randomTokens = (length: number) => new Int32Array(length).map(() => random.next() * model.spec.vocabulary)
  const examplesOfRows = sizes.map(({ prompt, reply }) => {
    const start = randomTokens(prompt)
    return Array.from({ length: isPair ? 2 : 1 }, () => ({
      tokens: Int32Array.from([...start, ...randomTokens(reply)]),
      trained: new Uint8Array(prompt + reply).fill(1, prompt),
    }))
  })
  const tokensIn = (examples: Example[]) => examples.reduce((sum, { tokens }) => sum + tokens.length, 0)
  // Each step's rows have new indices, so that DPO's reference pass is never cached.
  const read = (index: number) => ({ index, examples: examplesOfRows[index % sizes.length]! })
  const rows: Rows = { count: count * sizes.length, read, length: (index) => tokensIn(read(index).examples) }
  using training = await setUp(model, rows, { engine, recipe, start: null })

  const { found, kernelsName, warnings, isCpu } = model.device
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
  const examples = examplesOfRows.flat()
  const { tree, targets } = pack(examples)
  const multiplyAdds = sizeOf(adaptable.keys()) * tree.tokens.length + sizeOf([output]) * targets.length
  return {
    ...{ device: found.kind, kernels: kernelsName, threads, parameters: sizeOf(shapes.keys()) },
    trained_parameters: trainedCount(model.spec, recipe),
    ...{ seconds, loss, warnings, tokens_per_second: tokensIn(examples) / seconds },
    // LoRA takes 4 FLOPs per weight and token, forward and backward. A pair adds 2 for the reference's forward pass.
    gflops: ((isPair ? 6 : 4) * multiplyAdds) / seconds / 1e9,
    device_mb: isCpu ? null : Math.round((found.freeBytes - minFreeBytes) / 2 ** 20),
  }
}
