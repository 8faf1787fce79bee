import { WhetstoneError } from '../contract/errors'
import { llama, type Pointer } from '../tensor/ggml/llama-functions'

/** A `llama_token_data` is three 32-bit fields: the token's id, its logit and its probability. */
const FIELDS = 3

/** The parse state of one sequence in a GBNF grammar. */
export class Grammar implements Disposable {
  private constructor(private readonly sampler: Pointer) {}

  static parse(vocabulary: Pointer, text: string): Grammar {
    const sampler = llama().newGrammar(vocabulary, text, 'root')
    if (sampler) return new Grammar(sampler)
    throw new WhetstoneError(
      'bad_environment',
      'The schema of an action cannot be made into a grammar.',
      'Simplify it, or set `grammar` to false.',
    )
  }

  clone(): Grammar {
    return new Grammar(llama().cloneSampler(this.sampler))
  }

  allows(token: number): boolean {
    return this.apply(Float32Array.of(0), token)[0] === 0
  }

  /**
   * Returns a copy of the logits, with −∞ for each token that cannot come next. This is slower than the forward pass.
   */
  mask(logits: Float32Array): Float32Array {
    return this.apply(logits, 0)
  }

  /** Advances the state by `token`. llama.cpp aborts if the grammar does not allow it. */
  accept(token: number): void {
    llama().acceptToken(this.sampler, token)
  }

  private apply(logits: Float32Array, firstToken: number): Float32Array {
    const data = new Float32Array(FIELDS * logits.length)
    const ids = new Int32Array(data.buffer)
    logits.forEach((logit, index) => {
      ids[FIELDS * index] = firstToken + index
      data[FIELDS * index + 1] = logit
    })
    llama().applySampler(this.sampler, { data, size: logits.length, selected: -1, sorted: false })
    return logits.map((_, index) => data[FIELDS * index + 1]!)
  }

  [Symbol.dispose](): void {
    llama().freeSampler(this.sampler)
  }
}
