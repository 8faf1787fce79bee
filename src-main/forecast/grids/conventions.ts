/** What the CF conventions, and common names, say of a file's arrays. */
import type { AxisRole } from '../../contract/forecast-recipe'
import type { Attributes } from '../../contract/grid'
import type { ArrayFile, StoredArray } from '../../formats/arrays/array-file'
import { NPY_NAME } from '../../formats/arrays/npy'
import { bytesOf } from '../../formats/arrays/raw'
import { isDated } from './calendar'

/** NetCDF puts these in cells that were never written. */
const UNWRITTEN: Partial<Record<StoredArray['type'], number>> = {
  i2: -32_767,
  i4: -2_147_483_647,
  f4: 15 * 2 ** 119,
  f8: 15 * 2 ** 119,
}

const numbersOf = (value: string | number[] | undefined) =>
  (typeof value === 'string' ? [Number.parseFloat(value)] : (value ?? [])).filter((each) => !Number.isNaN(each))

/** A box of physical values, with NaN for those that are missing. `fill` is one more value that means missing. */
export function readValues(array: StoredArray, start: number[], count: number[], fill?: number): Float64Array {
  const { attributes, type, dimensions } = array
  const stated = [...numbersOf(attributes._FillValue), ...numbersOf(attributes.missing_value)]
  const unwritten = stated.length === 0 && dimensions.some(Boolean) ? UNWRITTEN[type] : undefined
  const wrap = type[0] === 'i' && String(attributes._Unsigned).toLowerCase() === 'true' ? 256 ** bytesOf(type) : 0
  const unsigned = (value: number) => (value < 0 ? value + wrap : value)
  // A marker may be wider than its variable, as 1e20 in f64 beside values in f32.
  const markers = [...stated, unwritten ?? [], fill ?? []]
    .flat()
    .flatMap((each) => [unsigned(each), ...(type[0] === 'f' ? [Math.fround(each)] : [])])
  const [[scale = 1], [offset = 0]] = [numbersOf(attributes.scale_factor), numbersOf(attributes.add_offset)]

  const range = numbersOf(attributes.valid_range)
  const [[least = range[0] ?? -Infinity], [most = range[1] ?? Infinity]] = [
    numbersOf(attributes.valid_min),
    numbersOf(attributes.valid_max),
  ]
  // CF gives the range as stored, but many packed files give it unpacked, so a value has to be outside it both ways.
  const isOutside = (value: number) =>
    Math.fround(value) < Math.fround(least) || Math.fround(value) > Math.fround(wrap ? unsigned(most) : most)

  const values = array.read(start, count)
  for (let index = 0; index < values.length; index++) {
    const stored = unsigned(values[index]!)
    const value = stored * scale + offset
    values[index] =
      markers.includes(stored) || (isOutside(stored) && isOutside(value)) || !Number.isFinite(Math.fround(value))
        ? NaN
        : value
  }
  return values
}

/** A coordinate's stated range is often that of another convention, such as −180 to 180, and is not applied. */
export const readWhole = (array: StoredArray) =>
  readValues(
    { ...array, attributes: { ...array.attributes, valid_range: [], valid_min: [], valid_max: [] } },
    array.shape.map(() => 0),
    array.shape,
  )

const MEANINGS = ['units', 'long_name', 'standard_name', 'axis', 'positive', 'calendar']

export function meaningOf(array: StoredArray | undefined): Attributes {
  const entries = MEANINGS.map((name) => [name, array?.attributes[name]] as const)
  return Object.fromEntries(
    entries.flatMap(([name, value]) => (typeof value === 'string' && value.trim() ? [[name, value.trim()]] : [])),
  )
}

/** The names in attributes that refer to other variables. */
export function namedBy({ attributes }: StoredArray, ...keys: string[]): string[] {
  return keys.flatMap((key) => (typeof attributes[key] === 'string' ? attributes[key].split(/\s+/) : []))
}

/** The arrays that hold data, and not coordinates or their bounds. */
export function dataArrays({ arrays }: ArrayFile): StoredArray[] {
  const all = [...arrays.values()]
  const others = new Set(all.flatMap((array) => namedBy(array, 'bounds', 'climatology', 'coordinates', 'grid_mapping')))
  return all.filter(
    ({ name, shape }) =>
      shape.length > (name === NPY_NAME ? 0 : 1) &&
      !shape.includes(0) &&
      !others.has(name) &&
      !/_(bnds|bounds)$/.test(name),
  )
}

/** The array that gives the values along an axis. Some files keep their dates or degrees under another name than the axis has. */
export function coordinateOf(
  { arrays }: ArrayFile,
  { dimensions, shape }: StoredArray,
  axis: number,
): StoredArray | undefined {
  const name = dimensions[axis]
  if (!name) return undefined
  const fits = (array: StoredArray | undefined) => array?.shape.length === 1 && array.shape[0] === shape[axis]
  if (fits(arrays.get(name))) return arrays.get(name)
  const along = [...arrays.values()].filter((array) => fits(array) && array.dimensions[0] === name)
  return (
    bestDates(along) ??
    along.find((array) => (['lat', 'lon'] as const).some((stem) => isDegrees(stem, array.name, meaningOf(array))))
  )
}

/** The date of a file that holds one frame and has no axis for it. */
export function loneDate({ arrays }: ArrayFile): StoredArray | undefined {
  return bestDates([...arrays.values()].filter(({ shape }) => shape.every((length) => length === 1)))
}

function bestDates(arrays: StoredArray[]): StoredArray | undefined {
  const dated = arrays.filter(({ attributes }) => isDated(attributes.units))
  return (
    dated.find(({ attributes }) => attributes.standard_name === 'time') ??
    dated.find(({ name }) => name === 'time') ??
    dated[0]
  )
}

const leaf = (name: string) => name.split('/').at(-1)!

/** `stem` is `lat` or `lon`. */
export function isDegrees(stem: 'lat' | 'lon', name: string, { units, standard_name = '' }: Attributes): boolean {
  if ((stem === 'lat' ? /^degrees?_?n/i : /^degrees?_?e/i).test(units ?? '')) return true
  const isNamed = new RegExp(`^(grid_)?${stem}`, 'i').test(standard_name || leaf(name))
  return isNamed && /^deg/i.test(units ?? 'degrees')
}

const signs: [role: AxisRole, axis: string, name: RegExp][] = [
  ['time', 'T', /^(t|nt|n?time.*|.*_time|date|day|month|year|step)$/i],
  [
    'width',
    'X',
    /^(x|nx|i|ni|[nr]?lon.*|x_?[tuvch]|xt_\w+|xi_\w+|west_east\w*|width|col(umn)?s?|projection_x_coordinate)$/i,
  ],
  ['height', 'Y', /^(y|ny|j|nj|[nr]?lat.*|y_?[tuvch]|yt_\w+|eta_\w+|south_north\w*|rows?|projection_y_coordinate)$/i],
  [
    'channel',
    'Z',
    /^(z|nz|n?depth.*|.*lev(el)?s?\d*|pres.*|isobaric.*|altitude|layer|s_rho|bottom_top\w*|soil_layers\w*|channels?)$/i,
  ],
  ['sample', 'E', /^(samples?|members?|ens(emble)?|number|realization|batch|trajectory)$/i],
]

function roleOf(name: string, attributes: Attributes): AxisRole | undefined {
  if (isDated(attributes.units)) return 'time'
  const stated = signs.find(([, axis]) => axis === attributes.axis?.toUpperCase())?.[0]
  if (stated) return stated
  if (isDegrees('lon', name, attributes)) return 'width'
  if (isDegrees('lat', name, attributes)) return 'height'
  if (attributes.positive || /^(h?Pa|m?bar|millibars?)$/.test(attributes.units ?? '')) return 'channel'
  return signs.find(([, , pattern]) => pattern.test(attributes.standard_name ?? '') || pattern.test(leaf(name)))?.[0]
}

/** Null for an axis of length 1 that needs no role. */
export type Roles = (AxisRole | null)[]

const FULL_LAYOUT: AxisRole[] = ['sample', 'time', 'channel', 'height', 'width']

/** Undefined when they cannot be told. */
export function rolesOf(file: ArrayFile, array: StoredArray): Roles | undefined {
  const { shape, dimensions } = array
  if (!dimensions.some(Boolean)) {
    // Five axes have one usual order, unless the channels come last.
    return shape.length === 5 && shape[2]! < shape[4]! && shape[2]! <= shape[3]! ? FULL_LAYOUT : undefined
  }
  const told = dimensions.map((name, axis) =>
    name === null ? undefined : roleOf(name, meaningOf(coordinateOf(file, array, axis))),
  )
  const roles = told.map((role, axis) => {
    const isShared = told.some((other, at) => other === role && at !== axis && (shape[at]! > 1 || at < axis))
    return role && !isShared
      ? role
      : shape[axis] === 1
        ? null
        : told.every((other, at) => at === axis || other !== role || shape[at] === 1)
          ? role
          : undefined
  })
  return roles.includes(undefined) || !roles.includes('width') ? undefined : (roles as Roles)
}

/** The usual orders for so many axes, to offer where they cannot be told. */
export function usualRoles(rank: number, isFolder: boolean): AxisRole[][] {
  const frames: AxisRole[][] = [['width'], ['height', 'width'], ['channel', 'height', 'width']]
  const outer: AxisRole[][] = [...(isFolder ? [[]] : []), ['time'], ['sample', 'time']]
  const usual = outer
    .flatMap((before) => frames.map((frame) => [...before, ...frame]))
    .filter((roles) => roles.length === rank)
  return usual.length > 0 ? usual : [FULL_LAYOUT]
}
