import { type GgufValue, readTensor, writeGguf } from '../formats/gguf'
import { Random } from '../formats/random'
import { Graph } from '../tensor/graph'
import { Parameters } from '../tensor/parameters'
import type { Tensor } from '../tensor/tensor'
import type { LanguageModel } from './language-model'
import { trainedShapes } from './trained-shapes'
import type { Tuning } from './tuning'

/** The standard deviation of a newly initialised matrix: transformers' default `initializer_range`. */
const INITIAL_STD = 0.02
/** The `general.file_type` of a file that is all f32. */
const ALL_F32 = 0

function randomMatrix(size: number, random: Random): Float32Array {
  return new Float32Array(size).map(() => INITIAL_STD * random.normal())
}

async function dequantize(model: LanguageModel, name: string, { size, shape }: Tensor): Promise<Float32Array> {
  using graph = new Graph(model.device)
  const everyRow = new Int32Array(size / shape[0]).map((_, row) => row)
  return await graph.evaluate(model.rows(graph, name, everyRow))
}

/** Full fine-tuning: a trainable f32 copy of every weight of a model. */
export class FullWeights implements Tuning {
  readonly parameters: Parameters

  private constructor(private readonly model: LanguageModel) {
    this.parameters = new Parameters(model.device, trainedShapes(model.spec, { tuning: 'full' }))
  }

  /** Starts from the model's weights or, given a seed, from a random initialisation. */
  static async of(model: LanguageModel, seed?: number): Promise<FullWeights> {
    const weights = new FullWeights(model)
    for (const [name, tensor] of weights.parameters.byName) {
      if (seed === undefined) tensor.write(await dequantize(model, name, tensor))
      else if (model.spec.shapes.get(name)!.length > 1) tensor.write(randomMatrix(tensor.size, new Random(seed, name)))
      else tensor.write(new Float32Array(tensor.size).fill(name.endsWith('.bias') ? 0 : 1))
    }
    return weights
  }

  terms(): [] {
    return []
  }

  /** Writes a whole model: these weights, with the original file's metadata, tokenizer and chat template. */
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
