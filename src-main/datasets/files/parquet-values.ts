/**
 * Spells the values of a Parquet file as they were written. hyparquet would round decimals to doubles and timestamps to
 * milliseconds, and leave a time of day as a count, so those columns are read as plain integers and converted here.
 */
import { isUtf8 } from 'node:buffer'
import type { SchemaElement, SchemaTree } from 'hyparquet'
import { isListLike, isMapLike } from 'hyparquet/src/schema.js'
import { pictureKindOf } from '../../formats/picture-kinds'
import { NUMBER_AS_TEXT_DEPTH } from './json-value'

type Convert = (value: unknown) => unknown
type Stored = number | bigint | Uint8Array

const DIGITS_OF_UNIT: Record<string, number> = { MILLIS: 3, MICROS: 6, NANOS: 9 }
const MAX_SCALE = 1000
const JULIAN_DAY_OF_1970 = 2_440_588n
const NANOSECONDS_IN_DAY = 86_400n * 10n ** 9n

/** Bytes hold a big-endian integer in two's complement. */
function integerOf(value: Stored): bigint {
  if (!(value instanceof Uint8Array)) return BigInt(value)
  return BigInt.asIntN(8 * value.length, BigInt(`0x0${Buffer.from(value).toString('hex')}`))
}

function decimalText(units: bigint, scale: number): string {
  const digits = String(units < 0n ? -units : units).padStart(scale + 1, '0')
  const point = digits.length - scale
  return `${units < 0n ? '-' : ''}${digits.slice(0, point)}${scale > 0 ? '.' : ''}${digits.slice(point)}`
}

/**
 * Returns a decimal as a number if that loses nothing, and otherwise as text. As in JSON files, a deeply nested decimal
 * belongs to a tool, so it stays a number even if that drops its trailing zeros.
 */
function decimalValue(text: string, depth: number): string | number {
  const needed = depth > NUMBER_AS_TEXT_DEPTH && text.includes('.') ? text.replace(/\.?0*$/, '') : text
  return String(Number(text)) === needed ? Number(text) : text
}

/** Writes a count of 10^-`digits` seconds since 1970 as ISO 8601, with no zone. */
function dateTimeText(count: bigint, digits: number): string {
  const perSecond = 10n ** BigInt(digits)
  const fraction = ((count % perSecond) + perSecond) % perSecond
  const whole = new Date(1000 * Number((count - fraction) / perSecond))
  if (Number.isNaN(whole.getTime())) return String(count)
  const decimals = `.${String(fraction).padStart(digits, '0')}`.replace(/(000)+$/, '').replace(/\.$/, '')
  return whole.toISOString().replace('.000Z', decimals)
}

/** Programs such as pandas store a date as a timestamp at midnight, so that time is left out. */
function timestampText(count: bigint, digits: number, isUtc: boolean): string {
  return `${dateTimeText(count, digits)}${isUtc ? 'Z' : ''}`.replace(/T00:00:00Z?$/, '')
}

/** Returns the shortest decimal that rounds to the same float32, such as 0.1 for 0.10000000149. */
function shortestFloat32(value: number): number {
  return (
    [6, 7, 8].map((digits) => Number(value.toPrecision(digits))).find((short) => Math.fround(short) === value) ?? value
  )
}

/** Returns the conversion for a column of decimals, times or timestamps, from the integers that store them. */
function spellingOf(element: SchemaElement, depth: number): ((stored: bigint) => string | number) | undefined {
  const { type, converted_type: legacy, logical_type: logical } = element
  const [kind, unit = ''] = logical && 'unit' in logical ? [logical.type, logical.unit] : (legacy?.split('_') ?? [])
  const digits = DIGITS_OF_UNIT[unit] ?? 3
  if (kind === 'DECIMAL' || logical?.type === 'DECIMAL') {
    const scale = logical?.type === 'DECIMAL' ? logical.scale : (element.scale ?? 0)
    if (!(scale >= 0 && scale <= MAX_SCALE)) throw new RangeError(`a decimal has ${scale} places`)
    return (units) => decimalValue(decimalText(units, scale), depth)
  }
  if (kind === 'TIME') return (count) => dateTimeText(count, digits).replace(/^.*T/, '')
  if (kind === 'TIMESTAMP')
    return (count) => timestampText(count, digits, logical?.type !== 'TIMESTAMP' || logical.isAdjustedToUTC)
  if (type !== 'INT96') return undefined
  // Spark's timestamps hold a Julian day above 64 bits of nanoseconds.
  return (packed) =>
    timestampText(((packed >> 64n) - JULIAN_DAY_OF_1970) * NANOSECONDS_IN_DAY + BigInt.asUintN(64, packed), 9, true)
}

function leafConverter(element: SchemaElement, depth: number): Convert {
  const spell = spellingOf(element, depth)
  if (spell) {
    // hyparquet leaves the values of a plain integer type alone.
    Object.assign(element, { converted_type: 'INT_64', logical_type: undefined })
    return (value) => spell(integerOf(value as Stored))
  }
  if (element.type === 'FLOAT') return (value) => shortestFloat32(value as number)
  return (value) => (element.type === 'BYTE_ARRAY' && value instanceof Uint8Array ? textOfBytes(value, element) : value)
}

/** Older writers do not mark their text as text. A picture, or any other file in `{bytes, path}`, gives a data: URL. */
function textOfBytes(value: Uint8Array, { name }: SchemaElement): string {
  const [bytes, kind] = [Buffer.from(value), pictureKindOf(value)]
  if (!kind && (name !== 'bytes' || isUtf8(bytes))) return bytes.toString()
  return `data:${kind ? `image/${kind}` : 'application/octet-stream'};base64,${bytes.toString('base64')}`
}

const mapValues = (value: unknown, convert: (item: unknown, key: string) => unknown) =>
  Object.fromEntries(Object.entries(value as object).map(([key, item]) => [key, convert(item, key)]))

function groupConverter(node: SchemaTree, depth: number): Convert {
  const [repeated] = node.children
  if (node.element.logical_type?.type === 'VARIANT') return (value) => value
  if (isListLike(node)) {
    const item = repeated!.children[0]
    return item ? eachOf(converterFor(item, depth + 1)) : converterFor(repeated!, depth)
  }
  if (isMapLike(node)) {
    const [key, value] = repeated!.children as [SchemaTree, SchemaTree]
    if (key.element.type === 'BYTE_ARRAY') key.element.converted_type ??= 'UTF8'
    const convert = converterFor(value, depth + 1)
    return (map) => mapValues(map, convert)
  }
  const fields = new Map(node.children.map((child) => [child.element.name, converterFor(child, depth + 1)]))
  return (struct) => mapValues(struct, (item, key) => fields.get(key)!(item))
}

function eachOf(convert: Convert): Convert {
  return (list) => Array.from(list as unknown[], (item) => convert(item))
}

/**
 * Returns the function that converts the values of a schema's node. It also changes the schema, so that hyparquet yields
 * the stored values. The file must then be read with that schema, and with `utf8: false`.
 */
export function converterFor(node: SchemaTree, depth = 0): Convert {
  const isRepeated = depth > 0 && node.element.repetition_type === 'REPEATED'
  const inner = depth + Number(isRepeated)
  const one = node.children.length > 0 ? groupConverter(node, inner) : leafConverter(node.element, inner)
  const convert = isRepeated ? eachOf(one) : one
  return (value) => (value === null || value === undefined ? null : convert(value))
}
