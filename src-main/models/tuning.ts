import type { Operations } from '../tensor/operations'
import type { Parameters } from '../tensor/parameters'
import type { Term } from '../tensor/primitives'
import type { Tensor } from '../tensor/tensor'

/**
 * The trainable parameters over a frozen model: a LoRA adapter, or a copy of every weight. A parameter that has the
 * name of one of the model's weights replaces that weight.
 */
export interface Tuning extends Disposable {
  readonly parameters: Parameters
  /** The parameter that turns a hidden state into one number, if this is a reward model or a critic. */
  readonly head?: Tensor | undefined
  /** The products to add to the output of the linear layer `name`. `own` is the layer's own product. */
  terms(ops: Operations, name: string, own: Term): Term[]
  /** Writes a GGUF file that llama.cpp loads, with each parameter in f32 under its own name. */
  write(path: string): Promise<void>
}
