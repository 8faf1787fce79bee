import { GgmlType, typeName } from './ggml-types'

let halves: Float32Array | undefined

/** The value of every f16 bit pattern: 1 bit of sign, 5 of exponent, 10 of fraction. */
export function halfTable(): Float32Array {
  return (halves ??= Float32Array.from({ length: 2 ** 16 }, (_, bits) => {
    const sign = bits >> 15 ? -1 : 1
    const exponent = (bits >> 10) & 31
    const fraction = (bits & 1023) / 1024
    if (exponent === 31) return fraction ? NaN : sign * Infinity
    return sign * (exponent === 0 ? fraction * 2 ** -14 : (1 + fraction) * 2 ** (exponent - 15))
  }))
}

/** Widens F32, F16 or BF16 data to 32 bits, which is exact. `data` must be aligned for its type. */
export function toFloat32(type: number, { buffer, byteOffset, byteLength }: Uint8Array): Float32Array {
  if (type === GgmlType.F32) return new Float32Array(buffer, byteOffset, byteLength / 4)
  const narrow = new Uint16Array(buffer, byteOffset, byteLength / 2)
  const wide = new Float32Array(narrow.length)
  if (type === GgmlType.BF16) {
    const bits = new Uint32Array(wide.buffer)
    for (let index = 0; index < narrow.length; index++) bits[index] = narrow[index]! << 16
  } else if (type === GgmlType.F16) {
    const table = halfTable()
    for (let index = 0; index < narrow.length; index++) wide[index] = table[narrow[index]!]!
  } else {
    throw new RangeError(`${typeName(type)} is not a plain floating-point type.`)
  }
  return wide
}
