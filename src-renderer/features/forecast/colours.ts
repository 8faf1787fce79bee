/** Maps the values of a 2D field to colours. */
import type { Picture } from '@contract/grid'
import { interpolateBrBG, interpolateRdBu, interpolateViridis } from 'd3-scale-chromatic'

export interface Field {
  rows: number
  columns: number
  values: Float32Array
}

/** Decodes a field from the host, whose values are base64 of row-major float32. */
export function decode({ rows, columns, values }: Picture): Field {
  return { rows, columns, values: new Float32Array(Uint8Array.from(atob(values), (byte) => byte.charCodeAt(0)).buffer) }
}

/** Builds a field of the same shape as `like`, computing each value from its cell's index. */
export function combine(like: Field, at: (cell: number) => number): Field {
  return { ...like, values: like.values.map((_, cell) => at(cell)) }
}

/** All of these palettes are colour-blind safe, and none contains the grey that marks land. */
export const palettes = {
  values: interpolateViridis,
  errors: (share: number) => interpolateRdBu(1 - share),
  gains: interpolateBrBG,
}

export interface Scale {
  palette: keyof typeof palettes
  low: number
  high: number
}

/** The fraction of cells clipped at each end of a scale, so that outliers do not wash out the rest of the map. */
const CLIPPED_SHARE = 0.005
const SAMPLED_CELLS = 50_000

/** Computes one colour scale for all of `fields`. The scales for errors and gains are centred on zero. */
export function scaleFor(palette: Scale['palette'], fields: Field[]): Scale {
  // Subsample with an odd stride, so that it does not land on the same columns in every row.
  const stride = Math.floor((fields.length * fields[0]!.values.length) / SAMPLED_CELLS) | 1
  const sorted = Float32Array.from(
    fields.flatMap(({ values }) => [...values.filter((value, cell) => cell % stride === 0 && !Number.isNaN(value))]),
  ).sort()
  const clipped = Math.floor(CLIPPED_SHARE * sorted.length)
  const [low = 0, high = 0] = [sorted[clipped], sorted.at(-1 - clipped)]
  const maxMagnitude = Math.max(-low, high)
  return palette === 'values' ? { palette, low, high } : { palette, low: -maxMagnitude, high: maxMagnitude }
}

const SHADES = 256
const tables = new Map<Scale['palette'], Uint32Array>()

/** Returns a palette's cached lookup table of packed RGBA pixels. A canvas parses the CSS colours. */
function tableOf(palette: Scale['palette']): Uint32Array {
  if (!tables.has(palette)) {
    const context = new OffscreenCanvas(SHADES, 1).getContext('2d')!
    for (let shade = 0; shade < SHADES; shade++) {
      context.fillStyle = palettes[palette](shade / (SHADES - 1))
      context.fillRect(shade, 0, 1, 1)
    }
    tables.set(palette, new Uint32Array(context.getImageData(0, 0, SHADES, 1).data.buffer))
  }
  return tables.get(palette)!
}

/** Renders a field with north up, so row 0 is at the bottom. Missing (NaN) cells stay transparent. */
export function paint({ rows, columns, values }: Field, { palette, low, high }: Scale): ImageData {
  const [image, table] = [new ImageData(columns, rows), tableOf(palette)]
  const pixels = new Uint32Array(image.data.buffer)
  values.forEach((value, cell) => {
    if (Number.isNaN(value)) return
    const share = high > low ? Math.min(1, Math.max(0, (value - low) / (high - low))) : 0.5
    pixels[(rows - 1 - Math.floor(cell / columns)) * columns + (cell % columns)] =
      table[Math.round(share * (SHADES - 1))]!
  })
  return image
}
