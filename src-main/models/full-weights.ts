import { type GgufValue, readTensor, writeGguf } from '../formats/gguf'
import { Random } from '../formats/random'
import { Graph } from '../tensor/graph'
import { Parameters } from '../tensor/parameters'
import type { Tensor } from '../tensor/tensor'
import type { LanguageModel } from './language-model'
import { trainedShapes } from './trained-shapes'
import type { Tuning } from './tuning'

/** Of a random matrix's values, as transformers makes them. */
const DEVIATION = 0.02
const ALL_F32 = 0

function randomMatrix(size: number, random: Random): Float32Array {
  const normal = () => Math.sqrt(-2 * Math.log(1 - random.next())) * Math.cos(2 * Math.PI * random.next())
  return new Float32Array(size).map(() => DEVIATION * normal())
}

async function unpack(model: LanguageModel, weight: Tensor): Promise<Float32Array> {
  using graph = new Graph(model.device)
  const table = graph.reshape(weight, [weight.shape[0], -1])
  const everyRow = new Int32Array(table.shape[1]).map((_, row) => row)
  return await graph.evaluate(graph.getRows(table, graph.input(everyRow)))
}

/** Every weight of a model, in f32, where it can be trained. */
export class FullWeights implements Tuning {
  readonly parameters: Parameters

  private constructor(private readonly model: LanguageModel) {
    this.parameters = new Parameters(model.device, trainedShapes(model.spec, { tuning: 'full' }))
  }

  /** The model's own weights or, given a seed, random ones. */
  static async of(model: LanguageModel, seed?: number): Promise<FullWeights> {
    const weights = new FullWeights(model)
    for (const [name, tensor] of weights.parameters.byName) {
      if (seed === undefined) tensor.write(await unpack(model, model.weight(name)))
      else if (model.spec.shapes.get(name)!.length > 1) tensor.write(randomMatrix(tensor.size, new Random(seed, name)))
      else tensor.write(new Float32Array(tensor.size).fill(name.endsWith('.bias') ? 0 : 1))
    }
    return weights
  }

  terms(): [] {
    return []
  }

  /** The model's own file, with its tokenizer and chat template, and these weights. */
  write(path: string): Promise<void> {
    const { gguf } = this.model
    const metadata: Record<string, GgufValue> = Object.fromEntries(gguf.keys().map((key) => [key, gguf.value(key)!]))
    metadata['general.file_type'] = { type: 'u32', value: ALL_F32 }
    const fixed = [...gguf.tensors.values()]
      .filter(({ name }) => !this.parameters.byName.has(name))
      .map((tensor) => ({ ...tensor, data: () => readTensor(gguf, tensor.name) }))
    return writeGguf(path, metadata, [...this.parameters.values.toWrite(), ...fixed])
  }

  [Symbol.dispose](): void {
    this.parameters[Symbol.dispose]()
  }
}
