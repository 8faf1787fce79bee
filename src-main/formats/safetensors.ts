/** Safetensors: 8 bytes of length, a JSON table of tensors, then their data. */
import { writeFile } from 'node:fs/promises'
import { z } from 'zod'
import { WhetstoneError } from '../contract/errors'
import { cutOff, damaged, readRange, sizeOfFile } from './files'
import { byteSize, elementCount, GgmlType } from './ggml-types'

/** The format's own limit. */
const MAX_HEADER_BYTES = 100_000_000

const floatTypes = new Map<string, number>([
  ['F32', GgmlType.F32],
  ['F16', GgmlType.F16],
  ['BF16', GgmlType.BF16],
])

const Count = z.int().min(0)
const Entry = z.object({ dtype: z.string(), shape: z.array(Count).max(8), data_offsets: z.tuple([Count, Count]) })

export interface SafeTensor {
  /** The file that holds it. */
  path: string
  name: string
  dtype: string
  /** The ggml type, when `dtype` is F32, F16 or BF16. */
  type: number | undefined
  /** In PyTorch's order: the fastest-changing dimension comes last. */
  shape: number[]
  /** From the start of the file. */
  offset: number
  bytes: number
}

async function readHeader(path: string) {
  const size = await sizeOfFile(path)
  const start = Buffer.from(await readRange(path, 0, Math.min(size, 64)))
  if (start.toString('latin1').startsWith('version https://git-lfs')) {
    const message = `${path} is a Git LFS pointer, not the weights.`
    throw new WhetstoneError('bad_model', message, 'Run `git lfs pull` in its repository.')
  }
  if (size <= 8) throw cutOff(path, size)
  const headerBytes = Number(start.readBigUInt64LE())
  if (start.toString('latin1', 8, 9) !== '{' || headerBytes > MAX_HEADER_BYTES) {
    throw new WhetstoneError('bad_model', `${path} is not a safetensors file.`, 'Download or copy the file again.')
  }
  const dataStart = 8 + headerBytes
  if (dataStart > size) throw cutOff(path, size)

  const { __metadata__: metadata, ...table } = parseTable(path, await readRange(path, 8, headerBytes))
  return { size, dataStart, table, metadata }
}

export async function readMetadata(path: string): Promise<Record<string, unknown>> {
  return { ...((await readHeader(path)).metadata as object) }
}

/** Reads the table of tensors only, and checks that the file is not truncated. */
export async function readSafetensors(path: string): Promise<SafeTensor[]> {
  const { size, dataStart, table } = await readHeader(path)
  const tensors = Object.entries(table).map(([name, described]): SafeTensor => {
    const entry = Entry.safeParse(described).data
    if (!entry) throw damaged(path, `the entry for "${name}" is malformed`)
    const { dtype, shape, data_offsets: range } = entry
    const type = floatTypes.get(dtype)
    const bytes = range[1] - range[0]
    if (bytes < 0 || (type !== undefined && bytes !== byteSize(type, [elementCount(shape)]))) {
      throw damaged(path, `the size of "${name}" does not fit its shape`)
    }
    return { path, name, dtype, type, shape, offset: dataStart + range[0], bytes }
  })

  let end = dataStart
  for (const tensor of tensors.toSorted((a, b) => a.offset - b.offset || a.bytes - b.bytes)) {
    if (tensor.offset !== end) throw damaged(path, `the tensor "${tensor.name}" is out of place`)
    end += tensor.bytes
  }
  if (end > size) throw cutOff(path, size, end)
  return tensors
}

function parseTable(path: string, text: Uint8Array): Record<string, unknown> {
  try {
    return JSON.parse(new TextDecoder().decode(text)) as Record<string, unknown>
  } catch {
    throw damaged(path, 'its table of tensors is not JSON')
  }
}

export interface FloatsToWrite {
  name: string
  shape: number[]
  /** Called when the tensor is about to be written, so that only one needs to be in memory. */
  values: () => Float32Array
}

export function writeSafetensors(
  path: string,
  tensors: FloatsToWrite[],
  metadata: Record<string, string>,
): Promise<void> {
  let end = 0
  const entries = tensors.map(({ name, shape }) => [
    name,
    { dtype: 'F32', shape, data_offsets: [end, (end += 4 * elementCount(shape))] },
  ])
  const table = JSON.stringify({ __metadata__: metadata, ...Object.fromEntries(entries) })
  // The header is padded with spaces, so that the data starts at a multiple of eight bytes.
  const header = Buffer.alloc(8 + 8 * Math.ceil(Buffer.byteLength(table) / 8), ' ')
  header.writeBigUInt64LE(BigInt(header.length - 8))
  header.write(table, 8)
  function* pieces() {
    yield header
    for (const { values } of tensors) yield values()
  }
  return writeFile(path, pieces())
}
