import type { Operations } from '../../tensor/operations'
import { Parameters } from '../../tensor/parameters'
import type { Term } from '../../tensor/primitives'
import type { Tensor } from '../../tensor/tensor'
import type { LanguageModel } from '../language-model'
import type { Tuning } from '../tuning'
import { type Adapter, HEAD } from './adapter'
import { writeAdapter } from './adapter-file'
import { factorTensors } from './targets'

/** An adapter on a device, where it can be applied and trained. */
export class Lora implements Tuning {
  readonly parameters: Parameters
  readonly head: Tensor | undefined
  private readonly alpha: number
  private readonly layers = new Map<string, { a: Tensor; b: Tensor }>()

  constructor(
    private readonly model: LanguageModel,
    { alpha, layers, head }: Adapter,
  ) {
    const shapes = [...layers].flatMap(([name, { rank }]) => factorTensors(model.spec, name, rank))
    if (head) shapes.push([HEAD, [model.spec.width]])
    this.alpha = alpha
    this.parameters = new Parameters(model.device, new Map(shapes))
    this.head = this.parameters.byName.get(HEAD)
    if (head) this.head!.write(head)
    for (const [name, values] of layers) {
      const [a, b] = [this.parameters.byName.get(`${name}.lora_a`)!, this.parameters.byName.get(`${name}.lora_b`)!]
      a.write(values.a)
      b.write(values.b)
      this.layers.set(name, { a, b })
    }
  }

  terms(ops: Operations, name: string, { input, groups }: Term): Term[] {
    const layer = this.layers.get(name)
    if (!layer) return []
    const scale = this.alpha / layer.b.shape[0]
    const lowRank = ops.project({ input, weight: layer.a, groups })
    return [{ input: scale === 1 ? lowRank : ops.scale(lowRank, scale), weight: layer.b, groups }]
  }

  /** Copies the current values from the device. */
  read(): Adapter {
    const layers = [...this.layers].map(
      ([name, { a, b }]) => [name, { rank: b.shape[0], a: a.read(), b: b.read() }] as const,
    )
    return { alpha: this.alpha, layers: new Map(layers), ...(this.head && { head: this.head.read() }) }
  }

  write(path: string): Promise<void> {
    return writeAdapter(path, this.model, this.read())
  }

  [Symbol.dispose](): void {
    this.parameters[Symbol.dispose]()
  }
}
