/** Puts the messages of one conversation in order, by a number or a date. */

const YEAR_LAST = /^(\d\d?)[./-](\d\d?)[./-](\d{4}|\d\d)\b(.*)$/
/** Matches the start of a date such as `1 Mar 2024` or `Friday, March 1, 2024`. */
const MONTH_NAMED =
  /^([a-z]+,? )?(\d\d?[ -])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?[ -](\d\d?,? )?\d{4}\b/i

/** Parses a number or a date into a sort key. Returns NaN for any other text. */
function parseSortKey(text: string, isDayFirst: boolean): number {
  const [, first, second, year, time] = YEAR_LAST.exec(text) ?? []
  if (year) return Date.parse(`${isDayFirst ? `${second}/${first}` : `${first}/${second}`}/${year} ${time}`)
  if (MONTH_NAMED.test(text)) return Date.parse(text.replace(' at ', ' '))
  return /^\d{4}[-/]\d\d?[-/]\d/.test(text) ? Date.parse(text) : text === '' ? NaN : Number(text)
}

/**
 * Returns the indices of `texts` from earliest to latest. Returns undefined if a text cannot be parsed, or if the order
 * depends on whether dates put the day or the month first.
 */
export function orderOf(texts: string[]): number[] | undefined {
  const orders = [true, false]
    .map((isDayFirst) => texts.map((text) => parseSortKey(text.trim(), isDayFirst)))
    .filter((sortKeys) => !sortKeys.some(Number.isNaN))
    .map((sortKeys) => {
      // In an export that lists the newest first, messages with the same timestamp are in reverse order too.
      const indices = sortKeys[0]! > sortKeys.at(-1)! ? [...sortKeys.keys()].reverse() : [...sortKeys.keys()]
      return indices.sort((one, other) => sortKeys[one]! - sortKeys[other]!)
    })
  return orders.every((order) => order.join() === orders[0]!.join()) ? orders[0] : undefined
}
