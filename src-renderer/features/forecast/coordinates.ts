/** Reads and writes the edges of a region, as maps write them. */
import { formatValue } from '../../components/format'

const NUMBER = String.raw`(\d+(?:[.,]\d*)?|\.\d+)`
const DEGREES = new RegExp(
  String.raw`^([a-z]*) *([+-]?) *${NUMBER} *(?:(?:[°º˚]|deg(?:rees?)?) *(?:${NUMBER} *['′] *(?:${NUMBER} *["″] *)?)?)?([a-z]*)$`,
)

/** The hemispheres of the edge at this index of a region: the negative one, and then the positive one. */
const hemispheresOf = (side: number) => (side < 2 ? ['south', 'north'] : ['west', 'east'])

/**
 * Reads the edge at index `side` of a region. On a geographic grid it may be written as "30°S", "30 S", "S30" or
 * "30°15′S". Returns undefined for text that is no such edge, such as a longitude in the place of a latitude.
 */
export function readEdge(written: string, side: number, geographic: boolean): number | undefined {
  const text = written.trim().toLowerCase().replace(/[−–]/g, '-')
  if (text !== '' && Number.isFinite(Number(text))) return Number(text)
  const [, before, sign, whole, minutes = '0', seconds = '0', after] = (geographic && DEGREES.exec(text)) || []
  if (whole === undefined) return undefined
  const [degrees, ...parts] = [whole, minutes, seconds].map((part) => Number(part.replace(',', '.')))
  const size = degrees! + parts[0]! / 60 + parts[1]! / 3600
  if (parts.some((part) => part >= 60)) return undefined
  if (!before && !after) return sign === '-' ? -size : size
  const hemisphere = hemispheresOf(side).findIndex((name) => [name, name[0]].includes(before! + after!))
  return hemisphere < 0 || sign ? undefined : hemisphere === 0 ? -size : size
}

/** Says how to write an edge that could not be read. */
export function edgeAdvice(side: number, geographic: boolean): string {
  if (!geographic) return 'Enter a number.'
  return side < 2 ? 'Enter a latitude, such as −30 or 30°S.' : 'Enter a longitude, such as −60 or 60°W.'
}

/** Formats a coordinate without the noise in the last digits of a 32-bit float. */
export const formatCoordinate = (value: number) => formatValue(value, Math.abs(value) / 100)
