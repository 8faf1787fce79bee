/**
 * Converts between frames and the model's fields. A frame is [height, width, channels] in physical units, with NaN for
 * a missing value. A field is normalised and padded, holds a batch of frames, and has a separate mask.
 */
import type { Architecture, ForecasterCard } from '../contract/forecaster'
import type { Window } from './rollout'

export interface Frames {
  read(index: number): Float32Array
}

interface Layout {
  card: ForecasterCard
  architecture: Architecture
}

/** Calls `visit` for each row of a frame, with the row's offset in the frame and in the padded field of `sample`. */
function eachRow(
  { card, architecture }: Layout,
  sample: number,
  visit: (inFrame: number, inField: number, length: number) => void,
) {
  const length = card.grid.width.values.length * architecture.channels
  for (let row = 0; row < card.grid.height.values.length; row++) {
    visit(row * length, (sample * architecture.rows + row) * architecture.columns * architecture.channels, length)
  }
}

/** Normalises and pads frames into one field and its mask. Cells where the mask `within` is zero count as missing. */
function toField(frames: Float32Array[], layout: Layout, within?: Float32Array) {
  const { rows, columns, channels } = layout.architecture
  const { mean, deviation } = layout.card.statistics
  const size = frames.length * rows * columns * channels
  const field = { values: new Float32Array(size), mask: new Float32Array(size), count: 0 }
  frames.forEach((frame, sample) =>
    eachRow(layout, sample, (from, to, length) => {
      for (let index = 0; index < length; index++) {
        const value = frame[from + index]!
        if (Number.isNaN(value) || within?.[to + index] === 0) continue
        field.values[to + index] = (value - mean[index % channels]!) / deviation[index % channels]!
        field.mask[to + index] = 1
        field.count++
      }
    }),
  )
  return field
}

/** Converts one sample of a field back to a frame. */
export function toFrame(field: Float32Array, mask: Float32Array, sample: number, layout: Layout): Float32Array {
  const { grid, statistics } = layout.card
  const { channels } = layout.architecture
  const frame = new Float32Array(grid.height.values.length * grid.width.values.length * channels)
  eachRow(layout, sample, (to, from, length) => {
    for (let index = 0; index < length; index++) {
      const value = field[from + index]! * statistics.deviation[index % channels]! + statistics.mean[index % channels]!
      frame[to + index] = mask[from + index] ? value : NaN
    }
  })
  return frame
}

/**
 * Builds a batch of windows, one from each frame index in `starts`, with `steps` targets each. `count` is the number of
 * target values that are not missing.
 */
export function windowAt(
  frames: Frames,
  starts: number[],
  layout: Layout,
  steps: number,
): Window<Float32Array> & { count: number } {
  const { input_steps } = layout.architecture
  const at = (offset: number) => starts.map((start) => frames.read(start + offset))
  const { values, mask } = toField(at(input_steps - 1), layout)
  const inputs = [values]
  for (let offset = input_steps - 2; offset >= 0; offset--) {
    const earlier = toField(at(offset), layout, mask)
    // A cell that is missing only in an earlier input takes its value from the next input. Filling it with the mean
    // would look like a sudden change.
    for (let index = 0; index < mask.length; index++)
      if (!earlier.mask[index]) earlier.values[index] = inputs[0]![index]!
    inputs.unshift(earlier.values)
  }
  const targets = Array.from({ length: steps }, (_, step) => toField(at(input_steps + step), layout, mask))
  return { inputs, mask, targets, count: targets.reduce((total, { count }) => total + count, 0) }
}
