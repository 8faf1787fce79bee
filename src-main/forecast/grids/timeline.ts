/** The times of a series of frames: their usual spacing (cadence), their gaps, and the times that follow them. */
import { WhetstoneError } from '../../contract/errors'
import type { Axis, Cadence, Selection } from '../../contract/grid'
import { Calendar, conventionalName, DAY, readTimeUnits } from './calendar'
import { UndatedMonths } from './undated-months'

/** Time steps that differ by at most this fraction count as equal, which allows for times stored in f32. */
const TOLERANCE = 0.02
/** How many of the last dates are used to tell which day of the month a monthly series falls on. */
const RECENT_DATES = 4

const median = (values: number[]) => values.toSorted((a, b) => a - b)[(values.length - 1) >> 1]!
export const isSameCadence = (one: Cadence, other: Cadence) =>
  one.unit === other.unit && Math.abs(one.size - other.size) <= TOLERANCE * one.size

/** A time axis with ascending `values`. If its units are dates, the values are moments of its calendar, in seconds. */
export class Timeline {
  readonly calendar: Calendar | undefined
  private readonly undated: UndatedMonths

  constructor(readonly axis: Axis) {
    this.calendar = Calendar.of(axis.attributes)
    this.undated = new UndatedMonths(axis)
  }

  /** Returns the usual spacing of the frames, or undefined for a single frame. */
  cadence(): Cadence | undefined {
    const { calendar } = this
    const times = this.axis.values
    if (times.length < 2) return undefined
    const steps = times.slice(1).map((time, index) => time - times[index]!)
    const usual = median(steps)
    const regular = steps.filter((step) => Math.abs(step - usual) <= TOLERANCE * usual)
    const size = regular.reduce((total, step) => total + step) / regular.length
    const even: Cadence = calendar
      ? { unit: 'seconds', size: size < 60 ? size : Math.round(size) }
      : { unit: 'plain', size }
    const months = calendar ? usual >= 28 * DAY && Math.round(usual / (30.44 * DAY)) : this.undated.detect(steps, usual)
    if (!months) return even
    const monthly: Cadence = { unit: 'months', size: months }
    return this.gaps(monthly).length <= this.gaps(even).length ? monthly : even
  }

  /**
   * Returns the cadence at which a forecaster that was trained at `trained` reads these times, or undefined if they are
   * spaced otherwise. Without dates, a few monthly steps can look even, so either side may be the one that shows months.
   */
  matching(trained: Cadence): Cadence | undefined {
    const own = this.cadence()
    if (!own || isSameCadence(trained, own)) return trained
    const [plain, monthly] = ['plain', 'months'].map((unit) => [own, trained].find((each) => each.unit === unit))
    return !this.calendar && plain && this.undated.monthsIn(plain.size) === monthly?.size ? monthly : undefined
  }

  /** Returns the indices of the frames that do not come exactly one step after the previous frame. */
  gaps({ unit, size }: Cadence): number[] {
    const follows = (time: number, before: number) => {
      if (unit !== 'months') return Math.abs(time - before - size) <= TOLERANCE * size
      if (!this.calendar) return this.undated.monthsIn(time - before) === size
      return (
        this.calendar.monthOf(time) - this.calendar.monthOf(before) === size &&
        Math.abs(time - before - 30.44 * DAY * size) < 5 * DAY * Math.sqrt(size)
      )
    }
    return this.axis.values.flatMap((time, index, all) => (index === 0 || follows(time, all[index - 1]!) ? [] : index))
  }

  labels(times = this.axis.values): string[] {
    const withTime = times.some((time) => Math.round(time) % DAY !== 0)
    return times.map((time) => this.calendar?.format(time, withTime) ?? String(Number(time.toPrecision(12))))
  }

  /** Returns a frame's month, from 0 for January, or undefined if the times are not dates. */
  monthOfYear(index: number): number | undefined {
    return this.calendar && ((this.calendar.monthOf(this.axis.values[index]!) % 12) + 12) % 12
  }

  /** Returns the interval that a time covers as the user wrote it, such as all of March for `2007-03`. */
  span(date: string | number): { from: number; until: number } {
    const tolerance = 1e-6 * Math.abs(Number(date))
    const found = this.calendar
      ? this.calendar.parse(String(date))
      : { from: Number(date) - tolerance, until: Number(date) + (tolerance || 1e-9) }
    if (found && Number.isFinite(found.from)) return found
    const hint = `Write it like those of the data, such as ${this.labels()[0]}.`
    throw new WhetstoneError('bad_recipe', `"${String(date).slice(0, 60)}" is not a time that the data can have.`, hint)
  }

  /** Returns the indices of the frames from the start of the date `first` to the end of the date `last`. */
  within([first = null, last = null]: Selection['dates'] = []): number[] {
    const from = first === null ? -Infinity : this.span(first).from
    const until = last === null ? Infinity : this.span(last).until
    const kept = this.axis.values.flatMap((time, index) => (time >= from && time < until ? index : []))
    if (kept.length > 0) return kept
    const hint = `The data goes from ${this.labels()[0]} to ${this.labels().at(-1)}.`
    throw new WhetstoneError('bad_recipe', 'No frame lies within the dates.', hint)
  }

  /**
   * Returns the `count` times after the last frame. Monthly times stay on the middle or the last day of the month if
   * the data does, and otherwise on the same day of the month.
   */
  continued({ unit, size }: Cadence, count: number): number[] {
    const { calendar } = this
    const times = this.axis.values.slice(-RECENT_DATES)
    const last = times.at(-1)!
    if (unit !== 'months') return Array.from({ length: count }, (_, step) => last + (step + 1) * size)
    if (!calendar) return this.undated.continued(size, count)

    const ends = (month: number) => [calendar.startOf(month), calendar.startOf(month + 1)] as const
    const offset = last - calendar.startOf(calendar.monthOf(last))
    const sameDay = (from: number, until: number) => Math.min(from + offset, until - DAY + (offset % DAY))
    const rules = [
      sameDay,
      (from: number, until: number) => (from + until) / 2,
      (_: number, until: number) => until - DAY + (offset % DAY),
    ]
    const fits = (rule: typeof sameDay) =>
      times.every((time) => Math.abs(rule(...ends(calendar.monthOf(time))) - time) < 60)
    const rule = rules.toReversed().find(fits) ?? sameDay
    return Array.from({ length: count }, (_, step) => rule(...ends(calendar.monthOf(last) + (step + 1) * size)))
  }

  /** Converts times to an axis in the file's own units, for writing. */
  encoded(times: number[]): Axis {
    if (!this.calendar) return { ...this.axis, values: times }
    const { units, encode } = readTimeUnits(this.axis.attributes.units!, this.calendar)
    const { calendar } = this.axis.attributes
    const attributes = { ...this.axis.attributes, units, ...(calendar && { calendar: conventionalName(calendar) }) }
    return { ...this.axis, attributes, values: times.map(encode) }
  }
}
