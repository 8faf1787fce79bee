/**
 * The calendars and time units of the CF (Climate and Forecast) conventions. A moment is a point in time, as seconds
 * from the start of its calendar, so moments of different calendars cannot be compared.
 */
import { WhetstoneError } from '../../contract/errors'

export const DAY = 86_400
const DAYS_BEFORE_MONTH = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334]

type DayNumber = (year: number, month: number, day: number) => number

/** Builds a calendar from `leapDays`, which gives the total number of leap days up to the end of a year. */
const withLeaps =
  (leapDays: (year: number) => number): DayNumber =>
  (year, month, day) =>
    365 * year + leapDays(month > 2 ? year : year - 1) + DAYS_BEFORE_MONTH[month - 1]! + day

const julian = withLeaps((year) => Math.floor(year / 4) - 2)
const gregorian = withLeaps((year) => Math.floor(year / 4) - Math.floor(year / 100) + Math.floor(year / 400))

const calendars = {
  standard: (year, month, day) => (1e4 * year + 100 * month + day < 1582_10_15 ? julian : gregorian)(year, month, day),
  proleptic_gregorian: gregorian,
  julian,
  noleap: withLeaps(() => 0),
  all_leap: withLeaps((year) => year),
  '360_day': (year, month, day) => 360 * year + 30 * (month - 1) + day,
} satisfies Record<string, DayNumber>

const aliases = new Map(
  Object.entries({ gregorian: 'standard', '365_day': 'noleap', no_leap: 'noleap', '366_day': 'all_leap' }),
)

const unitSeconds: [RegExp, number][] = [
  [/^(nanosecond|ns)s?$/, 1e-9],
  [/^(microsecond|us)s?$/, 1e-6],
  [/^(millisecond|msec|ms)s?$/, 1e-3],
  [/^(second|sec|s)s?$/, 1],
  [/^(minute|min)s?$/, 60],
  [/^(hour|hr|h)s?$/, 3600],
  [/^(day|d)s?$/, DAY],
  [/^weeks?$/, 7 * DAY],
]

const DATE =
  /^(-?\d{1,6})(?:-(\d\d?)(?:-(\d\d?)(?:[ T_]+(\d\d?)(?::(\d\d?)(?::(\d\d?(?:\.\d*)?))?)?)?)?)? *(?:Z|UTC|GMT)? *(?:([+-]| )(\d\d?):?(\d\d)?)?$/i

export class Calendar {
  readonly name: keyof typeof calendars

  constructor(written = 'standard') {
    const name = aliases.get(written.toLowerCase()) ?? written.toLowerCase()
    if (!Object.hasOwn(calendars, name)) {
      const hint = `Set the time's "calendar" to one of ${Object.keys(calendars).join(', ')}.`
      throw new WhetstoneError('bad_data', `The calendar "${written.slice(0, 40)}" is not known.`, hint)
    }
    this.name = name as keyof typeof calendars
  }

  /** Returns the moment at which a month starts. Months are counted from 0, which is January of the year 0. */
  startOf(month: number): number {
    const year = Math.floor(month / 12)
    return DAY * calendars[this.name](year, month - 12 * year + 1, 1)
  }

  monthOf(moment: number): number {
    let month = Math.floor((moment / (this.startOf(4800) - this.startOf(0))) * 4800)
    while (this.startOf(month) > moment) month--
    while (this.startOf(month + 1) <= moment) month++
    return month
  }

  /**
   * Parses a date into the interval that it covers at its precision, so that `2007-03` is all of March. Returns
   * undefined if the text is not a valid date.
   */
  parse(text: string): { from: number; until: number } | undefined {
    const [, year, month, day, hour, minute, second, sign, zoneHours = 0, zoneMinutes = 0] =
      DATE.exec(text.trim()) ?? []
    if (year === undefined) return undefined
    const [first, days] = [12 * Number(year) + Number(month ?? 1) - 1, Number(day ?? 1) - 1]
    const midnight = this.startOf(first) + DAY * days
    if (Math.floor(first / 12) !== Number(year) || this.monthOf(midnight) !== first) return undefined
    const zone = (sign === '-' ? -60 : 60) * (60 * Number(zoneHours) + Number(zoneMinutes))
    const from = midnight + 3600 * Number(hour ?? 0) + 60 * Number(minute ?? 0) + Number(second ?? 0) - zone
    if (day === undefined) return { from, until: this.startOf(first + (month === undefined ? 12 : 1)) }
    return { from, until: from + (second ? 1 : minute ? 60 : hour ? 3600 : DAY) }
  }

  format(moment: number, withTime = Math.round(moment) % DAY !== 0): string {
    const month = this.monthOf(Math.round(moment))
    const seconds = Math.round(moment) - this.startOf(month)
    const digits = (value: number, length = 2) => String(Math.floor(value)).padStart(length, '0')
    const date = `${digits(month / 12, 4)}-${digits((month % 12) + 1)}-${digits(seconds / DAY + 1)}`
    const clock = [(seconds % DAY) / 3600, (seconds % 3600) / 60, ...(seconds % 60 ? [seconds % 60] : [])]
    return withTime ? `${date} ${clock.map((part) => digits(part)).join(':')}` : date
  }
}

export const isDated = (units: unknown): units is string =>
  typeof units === 'string' && /^\s*\w+\s+since\s/i.test(units)

/**
 * Parses units such as "days since 1950-01-01". `decode` converts a stored value to a moment, and `encode` converts a
 * moment to a value in the returned `units`. Those are days if the written units were months or years.
 */
export function readTimeUnits(written: string, calendar: Calendar) {
  const [, name = '', date = ''] = /^(\w+)\s+since\s+(.{1,60})$/i.exec(written.trim()) ?? []
  const origin = calendar.parse(date)?.from
  const months = /^months?$/i.test(name) ? 1 : /^years?$/i.test(name) ? 12 : 0
  const seconds = months ? DAY : unitSeconds.find(([pattern]) => pattern.test(name.toLowerCase()))?.[1]
  if (origin === undefined || seconds === undefined) {
    const hint = 'Write them as CF does, such as "days since 1950-01-01".'
    throw new WhetstoneError('bad_data', `The time units "${written.slice(0, 80)}" cannot be read.`, hint)
  }

  // CF defines a month as a twelfth of a year, but files that count in months mean calendar months.
  const afterMonths = (count: number) => {
    const first = calendar.monthOf(origin)
    const [from, until] = [0, 1].map((next) => calendar.startOf(first + Math.floor(count) + next)) as [number, number]
    return Math.min(until - 1, from + origin - calendar.startOf(first)) + (count - Math.floor(count)) * (until - from)
  }
  return {
    units: months ? `days since ${date}` : written,
    decode: (value: number) =>
      Math.round(1e3 * (months ? afterMonths(months * value) : origin + value * seconds)) / 1e3,
    encode: (moment: number) => (moment - origin) / seconds,
  }
}
