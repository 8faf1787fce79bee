import { WhetstoneError } from '../contract/errors'

/** Tokens this many nats below the likeliest are left out of the sum, of which each is under a billionth. */
const NEGLIGIBLE = 21

/** softmax(logits / temperature) over the whole vocabulary. At temperature 0 it draws the likeliest token. */
export class Distribution {
  private readonly scale: number
  private readonly highest: number
  private readonly likeliest: number
  private readonly sum: number

  constructor(
    private readonly logits: Float32Array,
    private readonly temperature: number,
  ) {
    let [likeliest, highest] = [0, logits[0]!]
    for (let token = 1; token < logits.length; token++) {
      if (logits[token]! > highest) highest = logits[(likeliest = token)]!
    }
    if (!Number.isFinite(highest)) {
      const hint = 'Train again with a lower learning rate.'
      throw new WhetstoneError('diverged', "The model's output is not a finite number.", hint)
    }
    this.likeliest = likeliest
    this.highest = highest
    this.scale = 1 / (temperature || 1)
    this.sum = this.addUpTo(Infinity).sum
  }

  /** `chance` is uniform in [0, 1). */
  draw(chance: number): number {
    return this.temperature === 0 ? this.likeliest : this.addUpTo(chance * this.sum).token
  }

  logProbability(token: number): number {
    return Math.fround((this.logits[token]! - this.highest) * this.scale - Math.log(this.sum))
  }

  /** Adds the tokens' weights until they pass `target`. The likeliest comes first, so most draws end at once. */
  private addUpTo(target: number): { token: number; sum: number } {
    const { logits, highest, likeliest, scale } = this
    const floor = highest - NEGLIGIBLE / scale
    let [token, sum] = [likeliest, 1]
    for (let next = 0; next < logits.length && sum <= target; next++) {
      if (logits[next]! < floor || next === likeliest) continue
      sum += Math.exp((logits[(token = next)]! - highest) * scale)
    }
    return { token, sum }
  }
}
