/** ggml's tensor types: the id stored in files, the values in one block, and the bytes of one block. */
const layouts = {
  F32: [0, 1, 4],
  F16: [1, 1, 2],
  Q4_0: [2, 32, 18],
  Q4_1: [3, 32, 20],
  Q5_0: [6, 32, 22],
  Q5_1: [7, 32, 24],
  Q8_0: [8, 32, 34],
  Q8_1: [9, 32, 36],
  Q2_K: [10, 256, 84],
  Q3_K: [11, 256, 110],
  Q4_K: [12, 256, 144],
  Q5_K: [13, 256, 176],
  Q6_K: [14, 256, 210],
  Q8_K: [15, 256, 292],
  IQ2_XXS: [16, 256, 66],
  IQ2_XS: [17, 256, 74],
  IQ3_XXS: [18, 256, 98],
  IQ1_S: [19, 256, 50],
  IQ4_NL: [20, 32, 18],
  IQ3_S: [21, 256, 110],
  IQ2_S: [22, 256, 82],
  IQ4_XS: [23, 256, 136],
  I8: [24, 1, 1],
  I16: [25, 1, 2],
  I32: [26, 1, 4],
  I64: [27, 1, 8],
  F64: [28, 1, 8],
  IQ1_M: [29, 256, 56],
  BF16: [30, 1, 2],
  TQ1_0: [34, 256, 54],
  TQ2_0: [35, 256, 66],
  MXFP4: [39, 32, 17],
  NVFP4: [40, 64, 36],
  Q1_0: [41, 128, 18],
  Q2_0: [42, 64, 18],
} as const

export const GgmlType = Object.fromEntries(Object.entries(layouts).map(([name, [id]]) => [name, id])) as {
  readonly [Name in keyof typeof layouts]: (typeof layouts)[Name][0]
}

const byId = new Map(
  Object.entries(layouts).map(([name, [id, values, bytes]]) => [id as number, { name, values, bytes }]),
)

function layout(type: number) {
  const found = byId.get(type)
  if (!found) throw new RangeError(`There is no ggml type ${type}.`)
  return found
}

export function isKnownType(type: number): boolean {
  return byId.has(type)
}

export function typeName(type: number): string {
  return byId.get(type)?.name ?? `type ${type}`
}

/** How many values are stored together. A row's length is a multiple of it. It is 1 for an unquantized type. */
export function blockSize(type: number): number {
  return layout(type).values
}

export function elementCount(shape: readonly number[]): number {
  return shape.reduce((count, length) => count * length, 1)
}

/** The bytes of a contiguous tensor. `shape` is in ggml's order: the row's length comes first. */
export function byteSize(type: number, shape: readonly number[]): number {
  const { name, values, bytes } = layout(type)
  const row = shape[0] ?? 1
  if (row % values !== 0) throw new RangeError(`A row of ${name} holds a multiple of ${values} values, not ${row}.`)
  return (elementCount(shape) / values) * bytes
}
