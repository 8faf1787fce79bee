/**
 * A hash table (open addressing, linear probing) from a fingerprint to the first value that was added with it. A `Map`
 * would take four times the memory, and cannot hold more than 16 million entries.
 */
export class FirstSeen {
  private keys = new Float64Array(1024)
  private values = new Uint32Array(1024)
  private details = new Uint32Array(1024)
  private size = 0

  /**
   * Returns the value that `key` already has, or stores `value` and returns undefined. Zero marks an empty slot, so
   * `value` must be positive. `detail` is a second number that is stored with it.
   */
  add(key: number, value: number, detail = 0): number | undefined {
    const slot = this.slotOf(key)
    if (this.values[slot]) return this.values[slot]
    this.keys[slot] = key
    this.values[slot] = value
    this.details[slot] = detail
    if (3 * ++this.size > 2 * this.keys.length) this.grow()
    return undefined
  }

  get(key: number): number | undefined {
    return this.values[this.slotOf(key)] || undefined
  }

  detailOf(key: number): number {
    return this.details[this.slotOf(key)]!
  }

  private slotOf(key: number): number {
    const mask = this.keys.length - 1
    let slot = key & mask
    while (this.values[slot] && this.keys[slot] !== key) slot = (slot + 1) & mask
    return slot
  }

  private grow(): void {
    const { keys, values, details } = this
    this.keys = new Float64Array(2 * keys.length)
    this.values = new Uint32Array(2 * keys.length)
    this.details = new Uint32Array(2 * keys.length)
    this.size = 0
    values.forEach((value, slot) => value && this.add(keys[slot]!, value, details[slot]))
  }
}
