/** Forecasts from the last frames of a file, and writes the result as CF NetCDF. */
import type { Axis, SpaceAxis } from '../../contract/grid'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { InferenceJob } from '../../contract/workers/forecaster'
import { NetcdfWriter, type VariableToWrite } from '../../formats/arrays/netcdf3-writer'
import { evenRanges } from '../../tensor/ranges'
import { CALENDAR_NUMBERS } from '../grids/calendar'
import { type Contents, FrameFile } from '../grids/frame-file'
import { samplesIn } from '../grids/view'
import { forecasts } from '../scores'
import { openTrained } from './open'

/** NetCDF's default fill value for f32. */
const FILL = 15 * 2 ** 119

const inFileOrder = (axis: SpaceAxis): Axis => ({
  ...axis,
  values: axis.reversed ? axis.values.toReversed() : axis.values,
})
const dimensionOf = ({ name, values }: Axis) => ({ name, length: values.length })

function coordinateOf(axis: Axis): VariableToWrite {
  const attributes = Object.entries(axis.attributes).map(
    ([name, text]) => [name, CALENDAR_NUMBERS.includes(name) ? text.split(/[\s,]+/).map(Number) : text] as const,
  )
  return { ...axis, attributes: Object.fromEntries(attributes), type: 'f8', axes: [dimensionOf(axis)] }
}

/**
 * Builds a [height, width] plane in the row and column order of the input file. `at` gives the value of a cell by its
 * index on the grid, whose axes both ascend. Missing values become `FILL`.
 */
function plane({ height, width }: Contents['grid'], at: (cell: number) => number | null): Float64Array {
  const [rows, columns] = [height.values.length, width.values.length]
  return new Float64Array(rows * columns).map((_, index) => {
    const [y, x] = [Math.floor(index / columns), index % columns]
    const value = at((height.reversed ? rows - 1 - y : y) * columns + (width.reversed ? columns - 1 - x : x))
    return value === null || Number.isNaN(value) ? FILL : value
  })
}

function variablesOf({ grid, sample, companions }: Contents, time: Axis): VariableToWrite[] {
  const space = [grid.height, grid.width].filter(({ added }) => !added).map(inFileOrder)
  const mapping = companions.find(({ kind }) => kind === 'mapping')?.name
  const located = companions.flatMap(({ name, kind }) => (kind === 'mapping' ? [] : name)).join(' ')
  const coordinates = new Map<string, Axis>()

  const fields = [...new Set(grid.channels.map(({ variable }) => variable))].map((name): VariableToWrite => {
    const own = grid.channels.filter(({ variable }) => variable === name)
    const { level, attributes } = own[0]!
    const levels = level && { ...level, values: own.map((channel) => channel.level!.value) }
    // Variables from different files may use one axis name for different levels, so the name is made unique.
    while (
      levels &&
      coordinates.has(levels.name) &&
      coordinates.get(levels.name)!.values.join() !== levels.values.join()
    )
      levels.name += `_${name}`
    const axes = [sample, time, levels, ...space].filter((axis) => axis !== null)
    for (const axis of axes) coordinates.set(axis.name, axis)
    const place = { ...(mapping && { grid_mapping: mapping }), ...(located && { coordinates: located }) }
    return {
      name,
      type: 'f4',
      axes: axes.map(dimensionOf),
      attributes: { ...attributes, ...place, _FillValue: [FILL] },
    }
  })
  return [
    ...[...coordinates.values()].map(coordinateOf),
    ...companions.map(({ kind, name, attributes, values }): VariableToWrite => {
      if (kind !== 'plane') return { name, type: 'f8', axes: [], attributes, values: [values[0] ?? FILL] }
      const all = { ...attributes, _FillValue: [FILL] }
      return {
        name,
        type: 'f8',
        axes: space.map(dimensionOf),
        attributes: all,
        values: plane(grid, (cell) => values[cell]!),
      }
    }),
    ...fields,
  ]
}

export async function forecast(
  job: InferenceJob & { times: number[]; out: string },
  { signal, report }: CallContext<Progress>,
) {
  const [times, steps] = [job.times, job.times.length]
  using frames = FrameFile.open(job.frames)
  using model = await openTrained(job)
  const { contents, timeline } = frames
  const { grid } = contents
  using writer = new NetcdfWriter(job.out, variablesOf(contents, timeline.encoded(times)), {
    Conventions: 'CF-1.8',
    source: 'A Fourier neural operator, trained in Whetstone',
    comment: `Forecast from the frames up to time ${timeline.labels().at(-1)}.`,
  })

  const [samples, length] = [samplesIn(contents), contents.time.values.length]
  for (const some of evenRanges(samples, model.planPass(1).windows)) {
    const starts = Array.from(
      { length: some.length },
      (_, at) => (some.start + at + 1) * length - model.architecture.input_steps,
    )
    let lead = 0
    for await (const predicted of forecasts(model, frames, starts, steps, signal)) {
      grid.channels.forEach(({ variable }, channel) => {
        const own = grid.channels.filter((other) => other.variable === variable)
        predicted.forEach((frame, at) => {
          const values = plane(grid, (cell) => frame[cell * grid.channels.length + channel]!)
          const place = ((some.start + at) * steps + lead) * own.length + own.indexOf(grid.channels[channel]!)
          writer.write(variable, place * values.length, values)
        })
      })
      report({
        label: 'Forecasting',
        done: some.start * steps + ++lead * some.length,
        total: samples * steps,
        unit: 'frames',
      })
    }
  }
  const labels = timeline.labels(times)
  return { first: labels[0]!, last: labels.at(-1)! }
}
