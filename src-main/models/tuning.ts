import type { Operations } from '../tensor/operations'
import type { Parameters } from '../tensor/parameters'
import type { Term } from '../tensor/primitives'

/** What is trained on top of a frozen model. A parameter with the name of one of its weights takes that one's place. */
export interface Tuning extends Disposable {
  readonly parameters: Parameters
  /** What it adds to the linear layer `name`. */
  terms(ops: Operations, name: string, own: Term): Term[]
  /** Writes a GGUF file that llama.cpp loads, with each parameter in f32 under its own name. */
  write(path: string): Promise<void>
}
