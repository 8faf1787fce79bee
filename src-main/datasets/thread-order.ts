/** Puts the messages of one conversation in order, by a number or a date. */

const YEAR_LAST = /^(\d\d?)[./-](\d\d?)[./-](\d{4}|\d\d)\b(.*)$/

/** NaN for a text that is neither. */
function placeOf(text: string, isDayFirst: boolean): number {
  const [, first, second, year, time] = YEAR_LAST.exec(text) ?? []
  if (year) return Date.parse(`${isDayFirst ? `${second}/${first}` : `${first}/${second}`}/${year} ${time}`)
  return /^\d{4}[-/]\d\d?[-/]\d/.test(text) ? Date.parse(text) : text === '' ? NaN : Number(text)
}

/** The indices of `texts` from first to last. Undefined when that is unknown, or turns on telling days from months. */
export function orderOf(texts: string[]): number[] | undefined {
  const orders = [true, false]
    .map((isDayFirst) => texts.map((text) => placeOf(text.trim(), isDayFirst)))
    .filter((places) => !places.some(Number.isNaN))
    .map((places) => {
      // In an export with the newest first, messages of the same minute are that way round too.
      const indices = places[0]! > places.at(-1)! ? [...places.keys()].reverse() : [...places.keys()]
      return indices.sort((one, other) => places[one]! - places[other]!)
    })
  return orders.every((order) => order.join() === orders[0]!.join()) ? orders[0] : undefined
}
