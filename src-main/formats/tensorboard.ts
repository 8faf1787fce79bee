/** TensorBoard's event files: `Event` messages of Protocol Buffers, each framed as a TFRecord. Only scalars are written. */

const CASTAGNOLI = 0x82f63b78
const crcTable = Uint32Array.from({ length: 256 }, (_, byte) => {
  let crc = byte
  for (let bit = 0; bit < 8; bit++) crc = crc & 1 ? (crc >>> 1) ^ CASTAGNOLI : crc >>> 1
  return crc
})

function fixed(kind: 'UInt32' | 'Float' | 'Double', value: number): Buffer {
  const bytes = Buffer.alloc(kind === 'Double' ? 8 : 4)
  bytes[`write${kind}LE`](value)
  return bytes
}

/** CRC-32C, rotated and offset as the format asks. */
function checksum(bytes: Uint8Array): Buffer {
  const crc = ~bytes.reduce((sum, byte) => crcTable[(sum ^ byte) & 0xff]! ^ (sum >>> 8), ~0)
  return fixed('UInt32', (((crc >>> 15) | (crc << 17)) + 0xa282ead8) >>> 0)
}

function varint(value: number): number[] {
  return value < 128 ? [value] : [128 + (value % 128), ...varint(Math.floor(value / 128))]
}

const WIRE = { varint: 0, double: 1, bytes: 2, float: 5 }

function field(number: number, wire: keyof typeof WIRE, ...parts: Uint8Array[]): Buffer {
  const content = Buffer.concat(parts)
  const head = [(number << 3) | WIRE[wire], ...(wire === 'bytes' ? varint(content.length) : [])]
  return Buffer.concat([Buffer.from(head), content])
}

function record(seconds: number, ...fields: Buffer[]): Buffer {
  const event = Buffer.concat([field(1, 'double', fixed('Double', seconds)), ...fields])
  const length = Buffer.concat([fixed('UInt32', event.length), Buffer.alloc(4)])
  return Buffer.concat([length, checksum(length), event, checksum(event)])
}

/** What a file starts with. `seconds` count from 1970. */
export function openingRecord(seconds: number): Buffer {
  return record(seconds, field(3, 'bytes', Buffer.from('brain.Event:2')))
}

export function scalarsRecord(seconds: number, step: number, scalars: [tag: string, value: number][]): Buffer {
  const values = scalars.map(([tag, value]) =>
    field(1, 'bytes', field(1, 'bytes', Buffer.from(tag)), field(2, 'float', fixed('Float', value))),
  )
  return record(seconds, field(2, 'varint', Buffer.from(varint(step))), field(5, 'bytes', ...values))
}
