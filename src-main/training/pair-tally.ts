import type { PairScores } from '../contract/task-metrics'
import { pairScores, type RankedPair } from '../metrics/pairs'
import type { Example } from '../tokenization/token-file'
import { type NativeTokenizer, openTokenizer } from '../tokenization/tokenizer'
import type { Row } from './rows'

/** Collects how a reward model ranks pairs, and how long their replies are. */
export class PairTally implements Disposable {
  private readonly pairs: RankedPair[] = []
  private readonly tokenizer: NativeTokenizer

  constructor(modelPath: string) {
    this.tokenizer = openTokenizer(modelPath)
  }

  add({ index, examples }: Row, [chosen, rejected]: Float32Array[]): void {
    this.pairs[index] = { isRight: chosen![0]! > rejected![0]!, lengths: examples.map((each) => this.lengthOf(each)) }
  }

  scores(): PairScores {
    return pairScores(this.pairs)
  }

  /** In characters. A misspelt reply takes more tokens than its length suggests, which would weaken the baseline. */
  private lengthOf({ tokens, trained }: Example): number {
    const reply = [...tokens].filter((token, at) => trained[at] && !this.tokenizer.attributes(token).control)
    return [...this.tokenizer.detokenize(reply)].length
  }

  [Symbol.dispose](): void {
    this.tokenizer[Symbol.dispose]()
  }
}
