import { byteSize, typeName } from '../../../src-main/formats/ggml-types'
import { Random } from '../../../src-main/formats/random'
import { loadLibraries } from '../../../src-main/tensor/ggml/libraries'
import { randomValues } from '../../support/engine'

export function quantize(type: number, [width, rows]: number[], values?: Float32Array) {
  const run = loadLibraries('cpu').base.func(
    'size_t ggml_quantize_chunk(int, const float *, _Out_ void *, int64_t, int64_t, int64_t, const float *)',
  )
  const bytes = new Uint8Array(byteSize(type, [width!, rows!]))
  // These types take seconds to quantize, so use random bytes. Any bytes are valid, and clearing the second-highest bit
  // of each keeps every f16 scale finite.
  const random = new Random(0, 'weights')
  if (/^IQ[12]_/.test(typeName(type))) return bytes.map(() => (256 * random.next()) & 0xbf)
  run(type, values ?? randomValues(random, width! * rows!), bytes, 0, rows, width, new Float32Array(width!).fill(1))
  return bytes
}
