/**
 * The calendars and time units of the CF (Climate and Forecast) conventions. A moment is a point in time, as seconds
 * from the start of its calendar, so moments of different calendars cannot be compared.
 */
import { WhetstoneError } from '../../contract/errors'
import type { Attributes } from '../../contract/grid'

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

/** The first day of the Gregorian calendar. In the standard calendar it follows 4 October 1582. */
const REFORM = gregorian(1582, 10, 15)

/** The names that files use for each calendar, without their punctuation. The leap seconds of `utc` are ignored. */
const spellings: Record<keyof typeof calendars, RegExp> = {
  standard: /^(standard|gregorian|mixed|utc|tai)$/,
  proleptic_gregorian: /^(prolepticgregorian|gregorianproleptic|proleptic|iso8601)$/,
  julian: /^julian$/,
  noleap: /^(noleaps?|365(d|days?)?)$/,
  all_leap: /^(allleaps?|366(d|days?)?)$/,
  '360_day': /^(360(d|days?)?|thirtydaymonths|uniform30day)$/,
}

function knownName(written: string) {
  const plain = written.toLowerCase().replace(/[^a-z\d]/g, '')
  return (Object.keys(spellings) as (keyof typeof calendars)[]).find((name) => spellings[name].test(plain))
}

/** Replaces a spelling that is not CF's, such as "360", which other programs would refuse. */
export const conventionalName = (written: string) =>
  /^(gregorian|36[56]_day|utc|tai)$/.test(written) ? written : (knownName(written) ?? written)

/** The numeric attributes with which a file defines a calendar of its own. */
export const CALENDAR_NUMBERS = ['month_lengths', 'leap_year', 'leap_month']

function definedCalendar({ month_lengths = '', leap_year, leap_month = '2' }: Attributes): DayNumber {
  const lengths = month_lengths.split(/[\s,]+/).map(Number)
  const isCount = (value: number, max: number) => Number.isInteger(value) && value >= 1 && value <= max
  const hasLeapRule = Number.isInteger(Number(leap_year ?? 0)) && isCount(Number(leap_month), 12)
  if (lengths.length !== 12 || !lengths.every((length) => isCount(length, 99)) || !hasLeapRule) {
    const hint = 'Give "month_lengths" twelve counts of days, and "leap_year" and "leap_month" a whole number each.'
    throw new WhetstoneError('bad_data', 'The calendar that the time defines cannot be read.', hint)
  }
  const daysBefore = (month: number) => lengths.slice(0, month - 1).reduce((total, length) => total + length, 0)
  const leapDays = (year: number) => (leap_year === undefined ? 0 : Math.floor((year - Number(leap_year)) / 4))
  return (year, month, day) =>
    daysBefore(13) * year + leapDays(month > Number(leap_month) ? year : year - 1) + daysBefore(month) + day
}

const unitSeconds: [RegExp, number][] = [
  [/^(nanosecond|ns)s?$/, 1e-9],
  [/^(microsecond|us)s?$/, 1e-6],
  [/^(millisecond|msec|ms)s?$/, 1e-3],
  [/^(second|sec|s)s?$/, 1],
  [/^(minute|min)s?$/, 60],
  [/^(hour|hr|h)s?$/, 3600],
  [/^(day|d)s?$/, DAY],
  [/^weeks?$/, 7 * DAY],
  [/^common_years?$/, 365 * DAY],
]

/** Returns the length of a unit of time, or undefined if it has no fixed length or is not known. */
export const secondsIn = (unit: string) => unitSeconds.find(([pattern]) => pattern.test(unit.toLowerCase()))?.[1]

const DATE =
  /^(-?\d{1,6})(?:-(\d\d?)(?:-(\d\d?)(?:[ T_]+(\d\d?)(?::(\d\d?)(?::(\d\d?(?:\.\d*)?))?)?)?)?)? *(?:Z|UTC|GMT)? *(?:([+-]| )(\d\d?):?(\d\d)?)?$/i

export class Calendar {
  /** The name that CF gives it or, for a calendar that a file defines, the numbers that define it. */
  readonly name: string
  private readonly dayNumber: DayNumber
  /** Historians count no year 0, so in their calendars the year −1 comes just before the year 1. */
  private readonly skipsYearZero: boolean

  /** `attributes` are those of the time axis, which may define a calendar that has no standard name. */
  constructor(written?: string, attributes: Attributes = {}) {
    const isDefined = attributes.month_lengths !== undefined
    const name = knownName(written ?? (isDefined ? '' : 'standard'))
    if (!name && !isDefined) {
      const hint = `Set the time's "calendar" to one of ${Object.keys(calendars).join(', ')}.`
      throw new WhetstoneError('bad_data', `The calendar "${written!.slice(0, 40)}" is not known.`, hint)
    }
    this.name = name ?? CALENDAR_NUMBERS.map((key) => attributes[key]).join(' ')
    this.dayNumber = name ? calendars[name] : definedCalendar(attributes)
    this.skipsYearZero = name === 'standard' || name === 'julian'
  }

  /** Returns the calendar of a time axis, or undefined if its times are not dates. */
  static of(attributes: Attributes): Calendar | undefined {
    if (!isDated(attributes.units) || /^(none|no_calendar)$/i.test(attributes.calendar ?? '')) return undefined
    return new Calendar(attributes.calendar, attributes)
  }

  /** Returns the moment at which a month, or a day of it, starts. Month 0 is January of the year before the year 1. */
  startOf(month: number, day = 1): number {
    const year = Math.floor(month / 12)
    return DAY * this.dayNumber(year, month - 12 * year + 1, day)
  }

  monthOf(moment: number): number {
    let month = Math.floor((moment / (this.startOf(4800) - this.startOf(0))) * 4800)
    while (this.startOf(month) > moment) month--
    while (this.startOf(month + 1) <= moment) month++
    return month
  }

  private dayOf(moment: number): number {
    const start = this.startOf(this.monthOf(moment))
    const skipped = this.name === 'standard' && start < DAY * REFORM && moment >= DAY * REFORM ? 10 : 0
    return Math.floor((moment - start) / DAY) + 1 + skipped
  }

  /**
   * Parses a date into the interval that it covers at its precision, so that `2007-03` is all of March. Returns
   * undefined if the text is not a valid date.
   */
  parse(text: string): { from: number; until: number } | undefined {
    const [, year, month, day, hour, minute, second, sign, zoneHours = 0, zoneMinutes = 0] =
      DATE.exec(text.trim()) ?? []
    if (year === undefined) return undefined
    const years = Number(year) + (this.skipsYearZero && Number(year) < 0 ? 1 : 0)
    const first = 12 * years + Number(month ?? 1) - 1
    const midnight = this.startOf(first, Number(day ?? 1))
    const exists = this.monthOf(midnight) === first && this.dayOf(midnight) === Number(day ?? 1)
    if (Math.floor(first / 12) !== years || !exists) return undefined
    const zone = (sign === '-' ? -60 : 60) * (60 * Number(zoneHours) + Number(zoneMinutes))
    const from = midnight + 3600 * Number(hour ?? 0) + 60 * Number(minute ?? 0) + Number(second ?? 0) - zone
    if (day === undefined) return { from, until: this.startOf(first + (month === undefined ? 12 : 1)) }
    return { from, until: from + (second ? 1 : minute ? 60 : hour ? 3600 : DAY) }
  }

  format(moment: number, withTime = Math.round(moment) % DAY !== 0): string {
    const month = this.monthOf(Math.round(moment))
    const seconds = Math.round(moment) - this.startOf(month)
    const digits = (value: number, length = 2) => String(Math.floor(value)).padStart(length, '0')
    const years = Math.floor(month / 12)
    // A climatology may be dated in the year 0 of any calendar, so that year keeps its number.
    const year = years < 0 ? `-${digits((this.skipsYearZero ? 1 : 0) - years, 4)}` : digits(years, 4)
    const date = `${year}-${digits(month - 12 * years + 1)}-${digits(this.dayOf(Math.round(moment)))}`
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
  const months = /^(month|mon)s?$/i.test(name) ? 1 : /^(year|yr)s?$/i.test(name) ? 12 : 0
  const seconds = months ? DAY : secondsIn(name)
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
