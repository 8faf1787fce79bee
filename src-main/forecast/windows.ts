/** Between frames, which are [height, width, channels] in physical units with NaN for missing, and the model's fields. */
import type { Architecture, ForecasterCard } from '../contract/forecaster'
import type { Window } from './rollout'

export interface Frames {
  read(index: number): Float32Array
}

interface Layout {
  card: ForecasterCard
  design: Architecture
}

/** Calls `visit` for each row of a frame, with where it begins there and in the padded field of `sample`. */
function eachRow(
  { card, design }: Layout,
  sample: number,
  visit: (inFrame: number, inField: number, length: number) => void,
) {
  const length = card.grid.width.values.length * design.channels
  for (let row = 0; row < card.grid.height.values.length; row++) {
    visit(row * length, (sample * design.rows + row) * design.columns * design.channels, length)
  }
}

/** With `within`, a value is taken only where that mask has one. */
function toField(frames: Float32Array[], layout: Layout, within?: Float32Array) {
  const { rows, columns, channels } = layout.design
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

/** The frame of one sample of a field. */
export function toFrame(field: Float32Array, mask: Float32Array, sample: number, layout: Layout): Float32Array {
  const { grid, statistics } = layout.card
  const { channels } = layout.design
  const frame = new Float32Array(grid.height.values.length * grid.width.values.length * channels)
  eachRow(layout, sample, (to, from, length) => {
    for (let index = 0; index < length; index++) {
      const value = field[from + index]! * statistics.deviation[index % channels]! + statistics.mean[index % channels]!
      frame[to + index] = mask[from + index] ? value : NaN
    }
  })
  return frame
}

/** The windows whose first inputs are the frames `starts`, side by side. `count` is the number of target values. */
export function windowAt(
  frames: Frames,
  starts: number[],
  layout: Layout,
  steps: number,
): Window<Float32Array> & { count: number } {
  const { input_steps } = layout.design
  const at = (offset: number) => starts.map((start) => frames.read(start + offset))
  const { values, mask } = toField(at(input_steps - 1), layout)
  const inputs = [values]
  for (let offset = input_steps - 2; offset >= 0; offset--) {
    const earlier = toField(at(offset), layout, mask)
    // A gap that has since closed takes the later value. The mean would look like a sudden change.
    for (let index = 0; index < mask.length; index++)
      if (!earlier.mask[index]) earlier.values[index] = inputs[0]![index]!
    inputs.unshift(earlier.values)
  }
  const targets = Array.from({ length: steps }, (_, step) => toField(at(input_steps + step), layout, mask))
  return { inputs, mask, targets, count: targets.reduce((total, { count }) => total + count, 0) }
}
