/** Decodes the numbers that a file stores, by the CF and NetCDF conventions: sign, missing values and packing. */
import type { NumberType, StoredArray } from '../../formats/arrays/array-file'
import { bytesOf } from '../../formats/arrays/raw'

/** NetCDF's default fill values, which it puts in cells that were never written. Those of bytes count as data. */
const DEFAULT_FILL: Partial<Record<NumberType, number>> = {
  i2: -32_767,
  u2: 2 ** 16 - 1,
  i4: -2_147_483_647,
  u4: 2 ** 32 - 1,
  i8: -(2 ** 63),
  u8: 2 ** 64,
  f4: 15 * 2 ** 119,
  f8: 15 * 2 ** 119,
}

type Bounds = [min: number, max: number]

const numbersOf = (value: string | number[] | undefined) =>
  (typeof value === 'string' ? value.split(/[\s,]+/).map(Number.parseFloat) : (value ?? [])).filter(
    (each) => !Number.isNaN(each),
  )

/** The valid range as the file writes it, and the type that it is written in. An end that it lacks is infinite. */
function writtenRange({ attributes, integerAttributes = {}, type }: StoredArray) {
  const range = numbersOf(attributes.valid_range)
  const [min = range[0] ?? -Infinity] = numbersOf(attributes.valid_min)
  const [max = range[1] ?? Infinity] = numbersOf(attributes.valid_max)
  const names = ['valid_range', 'valid_min', 'valid_max'].filter((name) => name in attributes)
  return {
    bounds: [min, max] as Bounds,
    isInteger: names.every((name) => name in integerAttributes),
    isArraysType: names.every((name) => integerAttributes[name] === bytesOf(type)),
  }
}

/**
 * Returns a function that gives a stored integer the sign that the file means, or undefined if it has that already.
 * NetCDF 3 has no unsigned types. A file marks one with `_Unsigned`, or with a valid range that only fits such a type.
 */
function signCorrection(array: StoredArray): ((value: number) => number) | undefined {
  const { type, attributes } = array
  const [span, stated] = [256 ** bytesOf(type), String(attributes._Unsigned).toLowerCase()]
  if (type[0] === 'u' && stated === 'false') return (value) => (value >= span / 2 ? value - span : value)
  const { bounds, isInteger } = writtenRange(array)
  const [min, max] = bounds
  const isImplied = isInteger && min >= 0 && (max < 0 || (type === 'i1' && max >= span / 2 && max < span))
  if (type[0] !== 'i' || !(stated === 'true' || (isImplied && stated !== 'false'))) return undefined
  return (value) => (value < 0 && value >= -span / 2 ? value + span : value)
}

/**
 * Returns a test of whether a stored value is in the valid range. CF defines the range on packed values, in their own
 * type. Many files give it on unpacked values instead, which shows in its being written in floating point.
 */
function rangeTest(array: StoredArray, signed: (value: number) => number, scale: number, offset: number) {
  const within =
    ([min, max]: Bounds) =>
    (value: number) =>
      min > max || (value >= min && value <= max)
  const { bounds, isInteger, isArraysType } = writtenRange(array)
  if (array.type[0] === 'f') {
    // Here the types cannot tell the two apart, so a value is missing only if it is out of range either way.
    const isInside = within(bounds.map(Math.fround) as Bounds)
    return (stored: number) => isInside(Math.fround(stored)) || isInside(Math.fround(stored * scale + offset))
  }
  // A range that is far wider than all that the packing can express cannot be one of unpacked values.
  const [width, span] = [bounds[1] - bounds[0], 256 ** bytesOf(array.type)]
  const onlyFitsPacked = bounds.every(Number.isInteger) && width < span && width > 2 * span * Math.abs(scale)
  const asPacked = within(bounds.map(signed) as Bounds)
  if (isArraysType || onlyFitsPacked || (scale === 1 && offset === 0)) return asPacked
  const packed = bounds.map((bound) => Math.round((bound - offset) / scale))
  const asUnpacked = within((scale < 0 ? packed.reverse() : packed) as Bounds)
  // Integers of another size may mean either, so a value is missing only if it is out of range both ways.
  return isInteger ? (stored: number) => asPacked(stored) || asUnpacked(stored) : asUnpacked
}

/**
 * Returns a function that unpacks one stored value of an array, or gives NaN if it is missing. `fill` is an extra stored
 * value to treat as missing.
 */
export function decoderOf(array: StoredArray, fill?: number): (stored: number) => number {
  const { attributes, type, dimensions } = array
  const correction = signCorrection(array)
  const signed = correction ?? ((value: number) => value)
  const stated = [...numbersOf(attributes._FillValue), ...numbersOf(attributes.missing_value)]
  // With the other sign, the default fill value lies in the middle of the range, where it is ordinary data.
  const defaultFill = stated.length === 0 && dimensions.some(Boolean) && !correction ? DEFAULT_FILL[type] : undefined
  // A fill value may have more precision than its variable, such as 1e20 in f64 for data in f32, so it is also compared
  // after rounding to f32.
  const markers = [...stated, defaultFill ?? [], fill ?? []]
    .flat()
    .flatMap((each) => [signed(each), ...(type[0] === 'f' ? [Math.fround(each)] : [])])
  const [[scale = 1], [offset = 0]] = [numbersOf(attributes.scale_factor), numbersOf(attributes.add_offset)]
  const isValid = rangeTest(array, signed, scale, offset)

  return (raw) => {
    const stored = signed(raw)
    const value = stored * scale + offset
    return !markers.includes(stored) && isValid(stored) && Number.isFinite(Math.fround(value)) ? value : NaN
  }
}
