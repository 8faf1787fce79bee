/** The start of every encoder: pixels are normalised, cut into square patches, and each patch is embedded. */
import type { Gguf } from '../../formats/gguf'
import type { Grid } from '../../formats/tile-tokens'
import type { Tensor } from '../../tensor/tensor'
import { damaged, settingsOf } from '../layers/settings'
import type { Pixels, VisionPass } from './family'

export interface Patching {
  /** A patch's edge in pixels. */
  size: number
  mean: number[]
  deviation: number[]
}

export function readPatching(gguf: Gguf): Patching {
  function channels(key: string): number[] {
    const values = gguf.numbers(`clip.vision.${key}`)
    if (values?.length !== 3) throw damaged(gguf, `its clip.vision.${key} is not three numbers`)
    return [...values]
  }
  return { size: settingsOf(gguf)('vision.patch_size'), mean: channels('image_mean'), deviation: channels('image_std') }
}

export const patchGrid = ({ width, height }: Pixels, { size }: Patching): Grid => ({
  rows: Math.floor(height / size),
  columns: Math.floor(width / size),
})

/**
 * Returns the patches as [3 × size², patches], each in the order of a convolution's weights. They run along each row
 * of the grid, unless `order` lists their indices in another way.
 */
export function patchesOf({ graph }: VisionPass, pixels: Pixels, patching: Patching, order?: Int32Array): Tensor {
  const { size, mean, deviation } = patching
  const { rows, columns } = patchGrid(pixels, patching)
  const levels = mean.map((_, channel) =>
    Float32Array.from({ length: 256 }, (_, level) => (level / 255 - mean[channel]!) / deviation[channel]!),
  )
  const { data, width } = pixels
  const values = new Float32Array(rows * columns * 3 * size * size)
  for (let place = 0, to = 0; place < rows * columns; place++) {
    const patch = order?.[place] ?? place
    const corner = (Math.floor(patch / columns) * width + (patch % columns)) * size
    for (const [channel, level] of levels.entries()) {
      for (let y = 0; y < size; y++) {
        const from = 3 * (corner + y * width) + channel
        for (let x = 0; x < size; x++) values[to++] = level[data[from + 3 * x]!]!
      }
    }
  }
  return graph.input(values, [3 * size * size, rows * columns])
}

/** The indices of a grid's cells, listed so that each square of `edge` × `edge` is together. */
export function squareOrder({ rows, columns }: Grid, edge: number): Int32Array {
  return Int32Array.from({ length: rows * columns }, (_, place) => {
    const [square, inside] = [Math.floor(place / edge ** 2), place % edge ** 2]
    const row = Math.floor(square / (columns / edge)) * edge + Math.floor(inside / edge)
    return row * columns + (square % (columns / edge)) * edge + (inside % edge)
  })
}

/** Turns a grid's cells, [width, cells], into a row for each square of `edge` × `edge`, with its cells end to end. */
export function joinSquares({ graph }: VisionPass, cells: Tensor, grid: Grid, edge: number): Tensor {
  return graph.reshape(graph.getRows(cells, graph.input(squareOrder(grid, edge))), [cells.shape[0] * edge ** 2, -1])
}

/** The mean of the cells, each `width` long, that `joinSquares` put in each row. */
export function meanOfJoined({ graph }: VisionPass, joined: Tensor, width: number): Tensor {
  const count = joined.shape[0] / width
  const sums = graph.sumRows(graph.transpose(graph.reshape(joined, [width, count, -1])))
  return graph.scale(graph.reshape(sums, [width, -1]), 1 / count)
}
