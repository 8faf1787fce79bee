const WireType = { integer: 0, eightBytes: 1, counted: 2, fourBytes: 5 }

/** One level of a Protocol Buffers message: as much as tokenizer.model needs. Malformed bytes throw a RangeError. */
export class Message {
  private readonly fields: { number: number; value: number | Buffer }[] = []

  constructor(encoded: Buffer) {
    let at = 0
    const integer = () => {
      for (let value = 0, shift = 0; shift < 70; shift += 7) {
        const byte = encoded.readUInt8(at++)
        value += (byte & 127) * 2 ** shift
        if (byte < 128) return value
      }
      throw new RangeError('An integer is too long.')
    }
    const take = (length: number) => {
      if (at + length > encoded.length) throw new RangeError('A field runs past the end.')
      return encoded.subarray(at, (at += length))
    }
    const value = (wireType: number) => {
      if (wireType === WireType.integer) return integer()
      if (wireType === WireType.counted) return take(integer())
      if (wireType === WireType.fourBytes) return take(4)
      if (wireType === WireType.eightBytes) return take(8)
      throw new RangeError(`There is no wire type ${wireType}.`)
    }
    while (at < encoded.length) {
      const tag = integer()
      if (tag < 8) throw new RangeError('There is no field 0.')
      this.fields.push({ number: Math.floor(tag / 8), value: value(tag % 8) })
    }
  }

  integer(field: number): number | undefined {
    return this.values(field).findLast((value) => typeof value === 'number')
  }

  bytes(field: number): Buffer | undefined {
    return this.values(field).findLast((value) => typeof value !== 'number')
  }

  messages(field: number): Message[] {
    return this.values(field).flatMap((value) => (typeof value === 'number' ? [] : [new Message(value)]))
  }

  private values(field: number) {
    return this.fields.filter(({ number }) => number === field).map(({ value }) => value)
  }
}
