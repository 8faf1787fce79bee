/**
 * Reads the auxiliary variables that locate a grid: its map projection, its scalar coordinates, and 2-D coordinates
 * such as a latitude for each cell. They are called companions, and are copied into a forecast's file.
 */
import { openArrays } from '../../formats/arrays/open'
import { stridesOf } from '../../formats/arrays/raw'
import { isDated } from './calendar'
import { descriptiveAttributes, namedBy, readValues } from './conventions'
import type { Companion } from './frame-file'
import type { Span } from './space'
import type { View } from './view'

/** The file index at the middle of each coarsened cell, whose coordinates that cell takes. */
const middles = ({ indices, factor }: Span) => indices.filter((_, at) => at % factor === factor >> 1)

export async function companionsOf({ layers, rows, columns }: View): Promise<Companion[]> {
  const { name, frames, roles } = layers[0]!.variable
  using file = await openArrays(frames.at(-1)!.file)
  const array = file.arrays.get(name)!
  const [down, across, time] = (['height', 'width', 'time'] as const).map(
    (role) => array.dimensions[roles!.indexOf(role)] ?? '',
  )

  return [...new Set(namedBy(array, 'grid_mapping', 'coordinates'))].flatMap((named): Companion[] => {
    const other = file.arrays.get(named)
    if (!other || isDated(other.attributes.units)) return []
    if (named === array.attributes.grid_mapping) {
      const kept = Object.entries(other.attributes).filter(
        ([key, value]) => !key.startsWith('_') && (typeof value === 'string' || value.every(Number.isFinite)),
      )
      return [{ kind: 'mapping', name: named, attributes: Object.fromEntries(kept), values: [0] }]
    }
    const { dimensions, shape } = other
    const attributes = descriptiveAttributes(other)
    // A scalar coordinate, such as height above the ground, is kept only if there is a single variable, since it may
    // not hold for the others. The input's `forecast_*` coordinates would be wrong for the new forecast.
    const isShared =
      layers.every(({ variable }) => variable.name === name) && !/^forecast_/.test(attributes.standard_name ?? named)
    if (shape.length === 0)
      return isShared ? [{ kind: 'scalar', name: named, attributes, values: [...readValues(other, [], [])] }] : []
    if (
      ![down!, across!].every((axis) => dimensions.includes(axis)) ||
      dimensions.some((axis) => ![down, across, time].includes(axis ?? '?'))
    )
      return []

    // Some simulation models repeat their coordinates at every time step. Only the last copy is read.
    const count = shape.map((length, axis) => (dimensions[axis] === time ? 1 : length))
    const all = readValues(
      other,
      shape.map((length, axis) => length - count[axis]!),
      count,
    )
    const [byRow, byColumn] = [down!, across!].map((axis) => stridesOf(count)[dimensions.indexOf(axis)]!) as [
      number,
      number,
    ]
    return [
      {
        kind: 'plane',
        name: named,
        attributes,
        values: middles(rows).flatMap((y) => middles(columns).map((x) => all[y * byRow + x * byColumn]!)),
      },
    ]
  })
}
