import { WhetstoneError } from '../contract/errors'

/** Tokens this many nats below the likeliest cannot change a sum by as much as f32 would notice. */
const NEGLIGIBLE = 24

/** softmax(logits / temperature) over the whole vocabulary. At temperature 0 it draws the likeliest token. */
export class Distribution {
  private readonly scale: number
  private readonly highest: number
  private readonly likeliest: number = 0
  private readonly tokens: number[] = []
  /** The running sum of their weights. */
  private readonly sums: number[] = []

  constructor(
    readonly logits: Float32Array,
    readonly temperature: number,
  ) {
    for (let token = 1; token < logits.length; token++)
      if (logits[token]! > logits[this.likeliest]!) this.likeliest = token
    this.highest = logits[this.likeliest]!
    this.scale = 1 / (temperature || 1)
    if (!Number.isFinite(this.highest)) {
      throw new WhetstoneError(
        'diverged',
        "The model's output is not a finite number.",
        'Train again with a lower learning rate.',
      )
    }
    const floor = this.highest - NEGLIGIBLE / this.scale
    for (let token = 0, sum = 0; token < logits.length; token++) {
      if (logits[token]! < floor) continue
      this.tokens.push(token)
      this.sums.push((sum += Math.exp((logits[token]! - this.highest) * this.scale)))
    }
  }

  /** `chance` is uniform in [0, 1). */
  draw(chance: number): number {
    if (this.temperature === 0) return this.likeliest
    const target = chance * this.sums.at(-1)!
    return this.tokens[this.sums.findIndex((sum) => sum > target)] ?? this.likeliest
  }

  logProbability(token: number): number {
    return Math.fround((this.logits[token]! - this.highest) * this.scale - Math.log(this.sums.at(-1)!))
  }
}
