import { BinaryReader, WireType } from '@bufbuild/protobuf/wire'

/** The reader returns views of its input, so a Buffer gives Buffers. */
function readValue(reader: BinaryReader, wireType: WireType): number | Buffer {
  if (wireType === WireType.Varint) return Number(reader.uint64())
  if (wireType === WireType.LengthDelimited) return reader.bytes() as Buffer
  if (wireType === WireType.Bit32 || wireType === WireType.Bit64) return reader.skip(wireType) as Buffer
  throw new RangeError(`The wire type ${wireType} is not known.`)
}

/** The fields of one Protocol Buffers message, read without a schema. Malformed bytes throw a RangeError. */
export class Message {
  private readonly fields: { number: number; value: number | Buffer }[] = []

  constructor(encoded: Buffer) {
    const reader = new BinaryReader(encoded)
    try {
      while (reader.pos < reader.len) {
        const tag = Number(reader.uint64())
        if (tag < 8) throw new RangeError('There is no field 0.')
        this.fields.push({ number: Math.floor(tag / 8), value: readValue(reader, tag % 8) })
      }
    } catch (cause) {
      throw new RangeError('The message is malformed.', { cause })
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
