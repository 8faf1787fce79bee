import { WhetstoneError } from '../contract/errors'

/** Tokens more than this many nats below the likeliest are ignored. Each has a probability under one in a billion. */
const NEGLIGIBLE = 21

/**
 * softmax(logits / temperature) over the whole vocabulary. At temperature 0, `draw` is greedy, and log-probabilities
 * are those of temperature 1.
 */
export class Distribution {
  private readonly scale: number
  private readonly maxLogit: number
  private readonly likeliest: number
  private readonly sum: number

  constructor(
    private readonly logits: Float32Array,
    private readonly temperature: number,
  ) {
    let [likeliest, maxLogit] = [0, logits[0]!]
    for (let token = 1; token < logits.length; token++) {
      if (logits[token]! > maxLogit) maxLogit = logits[(likeliest = token)]!
    }
    if (!Number.isFinite(maxLogit)) {
      const hint = 'Train again with a lower learning rate.'
      throw new WhetstoneError('diverged', "The model's output is not a finite number.", hint)
    }
    this.likeliest = likeliest
    this.maxLogit = maxLogit
    this.scale = 1 / (temperature || 1)
    this.sum = this.addUpTo(Infinity).sum
  }

  /** Samples a token, given a `uniform` random number in [0, 1). */
  draw(uniform: number): number {
    return this.temperature === 0 ? this.likeliest : this.addUpTo(uniform * this.sum).token
  }

  logProbability(token: number): number {
    return Math.fround((this.logits[token]! - this.maxLogit) * this.scale - Math.log(this.sum))
  }

  /**
   * Sums the unnormalized probabilities until they exceed `target`, and returns the sum and the last token added. The
   * likeliest token is added first, so most draws end at once.
   */
  private addUpTo(target: number): { token: number; sum: number } {
    const { logits, maxLogit, likeliest, scale } = this
    const floor = maxLogit - NEGLIGIBLE / scale
    let [token, sum] = [likeliest, 1]
    for (let next = 0; next < logits.length && sum <= target; next++) {
      if (logits[next]! < floor || next === likeliest) continue
      sum += Math.exp((logits[(token = next)]! - maxLogit) * scale)
    }
    return { token, sum }
  }
}
