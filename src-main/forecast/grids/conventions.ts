/** Interprets a file's arrays by the CF conventions and by common names: missing values, packing, and axis roles. */
import type { AxisRole } from '../../contract/forecast-recipe'
import type { Attributes } from '../../contract/grid'
import type { ArrayFile, StoredArray } from '../../formats/arrays/array-file'
import { NPY_NAME } from '../../formats/arrays/npy'
import { CALENDAR_NUMBERS, isDated } from './calendar'
import { decoderOf } from './packing'

/**
 * Reads a hyperslab, applies `scale_factor` and `add_offset`, and turns missing values into NaN. `fill` is an extra
 * stored value to treat as missing.
 */
export function readValues(array: StoredArray, start: number[], count: number[], fill?: number): Float64Array {
  const [values, decode] = [array.read(start, count), decoderOf(array, fill)]
  for (let index = 0; index < values.length; index++) values[index] = decode(values[index]!)
  return values
}

/**
 * Reads a whole coordinate array. Its valid range is ignored, since that often follows another convention than the
 * values do, such as −180 to 180 for longitudes from 0 to 360.
 */
export const readWhole = (array: StoredArray) =>
  readValues(
    { ...array, attributes: { ...array.attributes, valid_range: [], valid_min: [], valid_max: [] } },
    array.shape.map(() => 0),
    array.shape,
  )

const DESCRIPTIVE_ATTRIBUTES = ['units', 'long_name', 'standard_name', 'axis', 'positive', 'calendar']

/** Returns, as text, the attributes that say what an array means, such as its units and its calendar. */
export function descriptiveAttributes(array: StoredArray | undefined): Attributes {
  const entries = [
    ...DESCRIPTIVE_ATTRIBUTES.map((name) => [name, array?.attributes[name]] as const),
    ...CALENDAR_NUMBERS.map((name) => [name, array?.attributes[name]?.toString()] as const),
  ]
  return Object.fromEntries(
    entries.flatMap(([name, value]) => (typeof value === 'string' && value.trim() ? [[name, value.trim()]] : [])),
  )
}

/** Returns the variable names that the attributes `keys` refer to, such as those in `coordinates`. */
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

/**
 * Finds the coordinate array of an axis. It usually has the name of the dimension, but some files keep their dates,
 * latitudes or longitudes under another name.
 */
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
    along.find((array) =>
      (['lat', 'lon'] as const).some((stem) => isDegrees(stem, array.name, descriptiveAttributes(array))),
    )
  )
}

/** Finds the date of a file that holds one frame and has no time axis. */
export function findScalarTime({ arrays }: ArrayFile): StoredArray | undefined {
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

/** Whether a coordinate is a latitude (`lat`) or a longitude (`lon`), by its units or its name. */
export function isDegrees(stem: 'lat' | 'lon', name: string, { units, standard_name = '' }: Attributes): boolean {
  if ((stem === 'lat' ? /^degrees?_?n/i : /^degrees?_?e/i).test(units ?? '')) return true
  const isNamed = new RegExp(`^(grid_)?${stem}`, 'i').test(standard_name || leaf(name))
  return isNamed && /^deg/i.test(units ?? 'degrees')
}

/** For each role, the value of CF's `axis` attribute and the dimension names that indicate it. */
const axisPatterns: [role: AxisRole, axis: string, name: RegExp][] = [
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
  const stated = axisPatterns.find(([, axis]) => axis === attributes.axis?.toUpperCase())?.[0]
  if (stated) return stated
  if (isDegrees('lon', name, attributes)) return 'width'
  if (isDegrees('lat', name, attributes)) return 'height'
  if (attributes.positive || /^(h?Pa|m?bar|millibars?)$/.test(attributes.units ?? '')) return 'channel'
  return axisPatterns.find(
    ([, , pattern]) => pattern.test(attributes.standard_name ?? '') || pattern.test(leaf(name)),
  )?.[0]
}

/** The role of each axis of an array. Null marks an axis of length 1 that needs no role. */
export type Roles = (AxisRole | null)[]

const FULL_LAYOUT: AxisRole[] = ['sample', 'time', 'channel', 'height', 'width']

/** Infers the role of each axis of an array. Returns undefined if that is not possible. */
export function rolesOf(file: ArrayFile, array: StoredArray): Roles | undefined {
  const { shape, dimensions } = array
  if (!dimensions.some(Boolean)) {
    // Five unnamed axes are taken as `FULL_LAYOUT`, unless their lengths suggest that the channels come last.
    return shape.length === 5 && shape[2]! < shape[4]! && shape[2]! <= shape[3]! ? FULL_LAYOUT : undefined
  }
  const inferred = dimensions.map((name, axis) =>
    name === null ? undefined : roleOf(name, descriptiveAttributes(coordinateOf(file, array, axis))),
  )
  const roles = inferred.map((role, axis) => {
    const isShared = inferred.some((other, at) => other === role && at !== axis && (shape[at]! > 1 || at < axis))
    return role && !isShared
      ? role
      : shape[axis] === 1
        ? null
        : inferred.every((other, at) => at === axis || other !== role || shape[at] === 1)
          ? role
          : undefined
  })
  return roles.includes(undefined) || !roles.includes('width') ? undefined : (roles as Roles)
}

/** Lists the usual axis orders for an array of this rank, as suggestions when the roles cannot be inferred. */
export function usualRoles(rank: number, isFolder: boolean): AxisRole[][] {
  const frames: AxisRole[][] = [['width'], ['height', 'width'], ['channel', 'height', 'width']]
  const outer: AxisRole[][] = [...(isFolder ? [[]] : []), ['time'], ['sample', 'time']]
  const usual = outer
    .flatMap((before) => frames.map((frame) => [...before, ...frame]))
    .filter((roles) => roles.length === rank)
  return usual.length > 0 ? usual : [FULL_LAYOUT]
}
