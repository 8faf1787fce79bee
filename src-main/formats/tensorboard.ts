/** Writes scalars in TensorBoard's format: Protocol Buffers `Event` messages, each framed as a TFRecord. */
import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire'
import crc32c from 'crc-32/crc32c.js'

const { Varint, Bit32, Bit64, LengthDelimited } = WireType

/** TFRecord's masked CRC-32C: the checksum, rotated and added to a constant. */
function maskedCrc(bytes: Uint8Array): number {
  const crc = crc32c.buf(bytes)
  return (((crc >>> 15) | (crc << 17)) + 0xa282ead8) >>> 0
}

function record(event: Uint8Array): Buffer {
  const length = new BinaryWriter().fixed64(event.length).finish()
  const framed = new BinaryWriter().raw(length).fixed32(maskedCrc(length)).raw(event).fixed32(maskedCrc(event))
  return Buffer.from(framed.finish())
}

/** Starts an `Event` with its `wall_time`, in seconds since 1970. */
const eventAt = (seconds: number) => new BinaryWriter().tag(1, Bit64).double(seconds)

/** The first record of a file, which holds its `file_version`. */
export function openingRecord(seconds: number): Buffer {
  return record(eventAt(seconds).tag(3, LengthDelimited).string('brain.Event:2').finish())
}

/** A record with a `step`, and a `summary` that holds a `tag` and a `simple_value` for each scalar. */
export function scalarsRecord(seconds: number, step: number, scalars: [tag: string, value: number][]): Buffer {
  const event = eventAt(seconds).tag(2, Varint).int64(step).tag(5, LengthDelimited).fork()
  for (const [tag, value] of scalars) {
    event.tag(1, LengthDelimited).fork().tag(1, LengthDelimited).string(tag)
    // The writer throws for a finite value beyond the range of f32. Rounding first makes it infinite.
    event.tag(2, Bit32).float(Math.fround(value)).join()
  }
  return record(event.join().finish())
}
