/** For each fingerprint, the first number that it came with. A `Map` takes four times the memory, and ends at 16 million. */
export class FirstSeen {
  private keys = new Float64Array(1024)
  private values = new Uint32Array(1024)
  private size = 0

  /** `value` is above zero. Undefined when the fingerprint is new, and it is then recorded. */
  add(key: number, value: number): number | undefined {
    const slot = this.slotOf(key)
    if (this.values[slot]) return this.values[slot]
    this.keys[slot] = key
    this.values[slot] = value
    if (3 * ++this.size > 2 * this.keys.length) this.grow()
    return undefined
  }

  get(key: number): number | undefined {
    return this.values[this.slotOf(key)] || undefined
  }

  private slotOf(key: number): number {
    const mask = this.keys.length - 1
    let slot = key & mask
    while (this.values[slot] && this.keys[slot] !== key) slot = (slot + 1) & mask
    return slot
  }

  private grow(): void {
    const { keys, values } = this
    this.keys = new Float64Array(2 * keys.length)
    this.values = new Uint32Array(2 * keys.length)
    this.size = 0
    values.forEach((value, slot) => value && this.add(keys[slot]!, value))
  }
}
