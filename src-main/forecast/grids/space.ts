/** Selects, orders and coarsens the cells along one spatial axis of a grid. */
import { WhetstoneError } from '../../contract/errors'
import type { Axis, SpaceAxis } from '../../contract/grid'
import { isDegrees } from './conventions'

export interface Span {
  axis: SpaceAxis
  /** The file's index of each selected cell, by ascending coordinate. Each `factor` of them make one coarse cell. */
  indices: number[]
  factor: number
  /** Whether every cell of the file's axis is selected. */
  isWhole: boolean
  /** Whether the cells are about evenly spaced: each step is within a factor of two of the first. */
  isEven: boolean
}

const mod360 = (degrees: number) => ((degrees % 360) + 360) % 360

/** Longitudes without the jump that they may make at 180 or 360 degrees. */
function unwrapped(values: number[]): number[] {
  let turns = 0
  return values.map((value, index) => value - 360 * (turns += Math.round((value - (values[index - 1] ?? value)) / 360)))
}

/**
 * Selects the cells of an axis within `range`, and coarsens them. A missing axis becomes one of length 1. The result is
 * marked as periodic only where the coordinates show it, which is for longitudes that go all the way round.
 */
export function chooseSpan(
  stem: 'lat' | 'lon',
  stored: Axis | undefined,
  range: number[] | undefined,
  coarsen: number,
): Span {
  const { name, attributes, values } = stored ?? { name: 'y', attributes: {}, values: [0] }
  const maxDegrees = stem === 'lat' ? 90.001 : 720
  const isIndexOnly = !attributes.units && values.every((value, index) => value === index)
  const geographic =
    !isIndexOnly && isDegrees(stem, name, attributes) && values.every((value) => Math.abs(value) <= maxDegrees)
  const isLongitude = geographic && stem === 'lon'
  const continuous = isLongitude ? unwrapped(values) : values
  const reversed = continuous.at(-1)! < continuous[0]!
  let cells = continuous.map((value, index) => ({ value, index }))
  if (reversed) cells.reverse()
  if (cells.some(({ value }, at) => at > 0 && value <= cells[at - 1]!.value)) {
    throw new WhetstoneError(
      'bad_data',
      `The coordinate "${name}" neither rises nor falls throughout.`,
      'Sort the data along it.',
    )
  }

  const [first, last] = [cells[0]!.value, cells.at(-1)!.value]
  const spacing = (last - first) / Math.max(1, cells.length - 1)
  const [low = 0, high = 0] = range ?? []
  if (range && stored && !(isLongitude && high - low >= 360)) {
    const tolerance = spacing / 1000
    const [from, to] = isLongitude ? [low, low + mod360(high - low)] : [Math.min(low, high), Math.max(low, high)]
    const moved = (value: number) => (isLongitude ? value - 360 * Math.floor((value - from + tolerance) / 360) : value)
    cells = cells
      .map(({ value, index }) => ({ value: moved(value), index }))
      .filter(({ value }) => value >= from - tolerance && value <= to + tolerance)
      .sort((one, other) => one.value - other.value)
      .filter(({ value }, at, all) => at === 0 || value - all[at - 1]!.value > tolerance)
  }

  const factor = values.length === 1 ? 1 : coarsen
  cells = cells.slice(0, cells.length - (cells.length % factor))
  if (cells.length < factor * Math.min(values.length, stem === 'lon' ? 2 : 1)) {
    const hint = `"${name}" has ${values.length} cells, from ${first.toFixed(2)} to ${last.toFixed(2)}. \`region\` is south, north, west, east.`
    throw new WhetstoneError('bad_recipe', `The region and coarsening leave too few cells along "${name}".`, hint)
  }
  const isWhole = cells.length === values.length
  const steps = cells.slice(1).map(({ value }, at) => value - cells[at]!.value)
  const centres = Array.from({ length: cells.length / factor }, (_, at) => {
    const block = cells.slice(at * factor, (at + 1) * factor)
    return factor === 1 && !range
      ? values[block[0]!.index]!
      : block.reduce((total, { value }) => total + value, 0) / factor
  })
  const periodic = isLongitude && isWhole && Math.abs(spacing * values.length - 360) < spacing / 2
  return {
    axis: { name, attributes, values: centres, geographic, periodic, reversed, added: !stored },
    ...{ indices: cells.map(({ index }) => index), factor, isWhole },
    isEven: steps.every((step) => step < 2 * steps[0]! && 2 * step > steps[0]!),
  }
}

/**
 * Guesses whether an axis is periodic, by whether the difference between its last and first cells is about as large as
 * the differences next to them. `frames` are [height, width, channels]. Ends that are held at one value have no
 * difference at all, and do not count as periodic.
 */
export function looksPeriodic(frames: Float32Array[], shape: [number, number, number], axis: 0 | 1): boolean {
  const [length, stride] = [shape[axis], axis === 0 ? shape[1] * shape[2] : shape[2]]
  let [seam, beside] = [0, 0]
  for (const frame of length < 4 ? [] : frames) {
    for (let start = 0; start < frame.length; start += length * stride) {
      for (let at = start; at < start + stride; at++) {
        const [a, b, y, z] = [0, 1, length - 2, length - 1].map((cell) => frame[at + cell * stride]!) as [
          number,
          number,
          number,
          number,
        ]
        const [across, near] = [(a - z) ** 2, ((a - b) ** 2 + (y - z) ** 2) / 2]
        // Each line of cells is normalised, so that all have the same weight whatever their units.
        if (across + near > 0) [seam, beside] = [seam + across / (across + near), beside + near / (across + near)]
      }
    }
  }
  return seam > beside / 4 && seam < 1.5 * beside
}
