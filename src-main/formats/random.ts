/**
 * A seeded random number generator (sfc32). It is among the formats because its output must never change: a stored seed
 * has to give the same held-out rows and the same order of data in every release.
 */
export class Random {
  private a: number
  private b: number
  private c: number
  private counter = 1

  /** Each `purpose` and `index` has its own stream, so that drawing numbers for one never affects another. */
  constructor(seed: number, purpose: string, index = 0) {
    this.a = seed | 0
    this.b = [...purpose].reduce((hash, letter) => Math.imul(hash ^ letter.charCodeAt(0), 0x01000193), 0x811c9dc5)
    this.c = index | 0
    for (let round = 0; round < 15; round++) this.next()
  }

  /** Uniform in [0, 1). */
  next(): number {
    const result = (this.a + this.b + this.counter++) | 0
    this.a = this.b ^ (this.b >>> 9)
    this.b = (this.c + (this.c << 3)) | 0
    this.c = (((this.c << 21) | (this.c >>> 11)) + result) | 0
    return (result >>> 0) / 2 ** 32
  }

  /** Normal, with a mean of 0 and a standard deviation of 1 (Box-Muller). */
  normal(): number {
    return Math.sqrt(-2 * Math.log(1 - this.next())) * Math.cos(2 * Math.PI * this.next())
  }

  /** The numbers 0 to `length` − 1 in random order. */
  permutation(length: number): Uint32Array {
    const order = new Uint32Array(length)
    for (let index = 0; index < length; index++) {
      const other = Math.floor(this.next() * (index + 1))
      order[index] = order[other]!
      order[other] = index
    }
    return order
  }
}
