/**
 * Monthly and yearly steps on a time axis that has no origin, such as one in "days". Its steps differ as the months do,
 * so they are even although the numbers are not.
 */
import type { Axis } from '../../contract/grid'
import { Calendar, DAY, secondsIn } from './calendar'

const YEAR_DAYS = 365.25
const MONTH_DAYS = YEAR_DAYS / 12
/** No run of whole months is further than this many days from its mean length. */
const SLACK_DAYS = 2.75
/** Steps must differ by this many days to be months of their own lengths, and not even steps that were rounded. */
const MIN_VARIATION_DAYS = 0.4
/** The pattern of month lengths repeats after four years. */
const CYCLE_MONTHS = 48

export class UndatedMonths {
  /** The days in one unit of the axis. */
  private readonly unit: number

  constructor(private readonly axis: Axis) {
    const name = /[a-z]+/i.exec(axis.attributes.units ?? '')?.[0] ?? ''
    const [first = 0, second = Infinity] = axis.values
    // An axis that names no unit of time is taken to be in days, unless it looks like fractions of years.
    const looksLikeYears = first > 1000 && first < 3000 && second - first < 1
    const fallback = /^(year|yr)s?$/i.test(name) || looksLikeYears ? YEAR_DAYS : 1
    this.unit = secondsIn(name) === undefined ? fallback : secondsIn(name)! / DAY
  }

  /** Returns the whole number of months that a step along the axis spans, or undefined if it is no such step. */
  monthsIn(step: number): number | undefined {
    const months = Math.round((step * this.unit) / MONTH_DAYS)
    return months > 0 && Math.abs(step * this.unit - months * MONTH_DAYS) <= SLACK_DAYS ? months : undefined
  }

  /** Returns the months in the `usual` step, if the `steps` of that many months differ in length as months do. */
  detect(steps: number[], usual: number): number | undefined {
    const months = this.monthsIn(usual)
    if (months === undefined || (months > 12 && months % 12 !== 0)) return undefined
    const varies = (step: number) =>
      this.monthsIn(step) === months && Math.abs(step - usual) * this.unit >= MIN_VARIATION_DAYS
    return steps.some(varies) ? months : undefined
  }

  /**
   * Returns the `count` times after the last, `size` months apart. The recent steps show which month the series has
   * reached, whether it has leap years, and whether its times lie in the middle of the month.
   */
  continued(size: number, count: number): number[] {
    const last = this.axis.values.at(-1)!
    const recent = this.axis.values.slice(-CYCLE_MONTHS - 1).map((time) => (time - last) * this.unit)
    const months = recent.map((days) => Math.round(days / MONTH_DAYS))
    // Each pattern gives the days from the last time to a month that many months after it.
    const patterns = [new Calendar('noleap'), new Calendar('julian'), new Calendar('all_leap')].flatMap((calendar) =>
      [0, 1].flatMap((toMiddle) =>
        Array.from({ length: CYCLE_MONTHS }, (_, phase) => {
          const at = (month: number) => (calendar.startOf(month) + calendar.startOf(month + toMiddle)) / 2 / DAY
          const lastMonth = phase - months[0]!
          return (month: number) => at(lastMonth + month) - at(lastMonth)
        }),
      ),
    )
    const errors = patterns.map((daysTo) =>
      recent.reduce((total, days, index) => total + Math.abs(daysTo(months[index]!) - days), 0),
    )
    const best = patterns[errors.indexOf(Math.min(...errors))]!
    return Array.from({ length: count }, (_, step) => last + best((step + 1) * size) / this.unit)
  }
}
