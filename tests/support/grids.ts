import { join, resolve } from 'node:path'
import { Selection } from '../../src-main/contract/grid'
import { openView } from '../../src-main/forecast/grids/open-view'
import { readFrames } from '../../src-main/forecast/grids/reading'
import { samplesIn } from '../../src-main/forecast/grids/view'
import type { Attributes } from '../../src-main/formats/arrays/array-file'
import { NetcdfWriter } from '../../src-main/formats/arrays/netcdf3-writer'

export const gridFixture = (name: string) => resolve(import.meta.dirname, '../fixtures/grids', name)
export const range = (length: number, step = 1, first = 0) => Array.from({ length }, (_, index) => first + index * step)

type Coordinate = number[] | { values: number[]; attributes: Attributes }
type Field = (...indices: number[]) => number

export const days = (values: number[], since = '2001-01-01') => ({
  values,
  attributes: { units: `days since ${since}` },
})

/** Writes a NetCDF file whose variables all have these axes. Each field gives a cell's value from its indices. */
export function writeGrid(
  path: string,
  coordinates: Record<string, Coordinate>,
  fields: Record<string, Field>,
  attributes: Attributes = {},
): string {
  const described = Object.entries(coordinates).map(([name, given]) => {
    const { values, attributes } = Array.isArray(given) ? { values: given, attributes: {} } : given
    return { name, type: 'f8' as const, axes: [{ name, length: values.length }], attributes, values }
  })
  const axes = described.flatMap((each) => each.axes)
  const cells = axes.reduce<number[][]>(
    (all, { length }) => all.flatMap((outer) => range(length).map((index) => [...outer, index])),
    [[]],
  )
  const variables = Object.entries(fields).map(([name, at]) => ({
    name,
    type: 'f4' as const,
    axes,
    attributes,
    values: cells.map((indices) => at(...indices)),
  }))
  using _written = new NetcdfWriter(path, [...described, ...variables])
  return path
}

export const isLand = (y: number, x: number) => y < 2 && x < 3
export const wave: Field = (time, y, x) => (isLand(y, x) ? NaN : 285 + y + 3 * Math.sin((Math.PI * (x - time)) / 6))
export const seaAxes = (frames = 40) => ({ time: days(range(frames)), lat: range(6, -12, 60), lon: range(12, 30) })

/** Writes a wave that travels round the globe, past an island of missing values. The latitudes descend. */
export const writeSea = (folder: string, name = 'sea.nc', field = wave, frames = 40) =>
  writeGrid(join(folder, name), seaAxes(frames), { sst: field }, { units: 'K', long_name: 'Sea temperature' })

export const smallModel = {
  method: 'forecast',
  width: 8,
  modes: 4,
  layers: 2,
  threads: 1,
  max_steps: 60,
  learning_rate: 0.01,
}

/** Opens a selection of a grid file, and reads all its frames. */
export async function readGrid(path: string, selection: object = {}) {
  const view = await openView({ path, selection: Selection.parse(selection) }, null)
  const frames: number[][] = []
  for await (const frame of readFrames(
    view,
    { start: 0, length: samplesIn(view) },
    { start: 0, length: view.frames.length },
  ))
    frames.push([...frame])
  return { ...view, frames, times: view.timeline.labels() }
}
