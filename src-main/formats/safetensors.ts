/** Safetensors: 8 bytes of length, a JSON table of tensors, then their data. */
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

/** Reads the table only, and checks that the file is whole. */
export async function readSafetensors(path: string): Promise<SafeTensor[]> {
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

  const table = parseTable(path, await readRange(path, 8, headerBytes))
  delete table.__metadata__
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
