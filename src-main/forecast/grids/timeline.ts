/** The times of frames: their usual spacing, their gaps, and how they go on. */
import { WhetstoneError } from '../../contract/errors'
import type { Axis, Cadence, Selection } from '../../contract/grid'
import { Calendar, DAY, isDated, readTimeUnits } from './calendar'

/** Times in f32 are rounded by this share of a step. */
const TOLERANCE = 0.02

const median = (values: number[]) => values.toSorted((a, b) => a - b)[(values.length - 1) >> 1]!
export const isSameCadence = (one: Cadence, other: Cadence) =>
  one.unit === other.unit && Math.abs(one.size - other.size) <= TOLERANCE * one.size

/** The `values` of its axis rise, and are the calendar's moments when the units are those of dates. */
export class Timeline {
  readonly calendar: Calendar | undefined

  constructor(readonly axis: Axis) {
    this.calendar = isDated(axis.attributes.units) ? new Calendar(axis.attributes.calendar) : undefined
  }

  /** Undefined for a single frame. */
  cadence(): Cadence | undefined {
    const { calendar } = this
    const times = this.axis.values
    if (times.length < 2) return undefined
    const steps = times.slice(1).map((time, index) => time - times[index]!)
    const usual = median(steps)
    const regular = steps.filter((step) => Math.abs(step - usual) <= TOLERANCE * usual)
    const size = regular.reduce((total, step) => total + step) / regular.length
    if (!calendar) return { unit: 'plain', size }
    const even: Cadence = { unit: 'seconds', size: size < 60 ? size : Math.round(size) }
    if (usual < 28 * DAY) return even
    const monthly: Cadence = { unit: 'months', size: Math.round(usual / (30.44 * DAY)) }
    return this.gaps(monthly).length <= this.gaps(even).length ? monthly : even
  }

  /** The frames that do not come one step after the frame before. */
  gaps({ unit, size }: Cadence): number[] {
    const follows = (time: number, before: number) =>
      unit === 'months'
        ? this.calendar!.monthOf(time) - this.calendar!.monthOf(before) === size &&
          Math.abs(time - before - 30.44 * DAY * size) < 5 * DAY * Math.sqrt(size)
        : Math.abs(time - before - size) <= TOLERANCE * size
    return this.axis.values.flatMap((time, index, all) => (index === 0 || follows(time, all[index - 1]!) ? [] : index))
  }

  labels(times = this.axis.values): string[] {
    const withTime = times.some((time) => Math.round(time) % DAY !== 0)
    return times.map((time) => this.calendar?.format(time, withTime) ?? String(Number(time.toPrecision(12))))
  }

  /** From 0 for January. Undefined without dates. */
  monthOfYear(index: number): number | undefined {
    return this.calendar && ((this.calendar.monthOf(this.axis.values[index]!) % 12) + 12) % 12
  }

  /** The frames from the first date to the end of the last. */
  within([first = null, last = null]: Selection['dates'] = []): number[] {
    const span = (date: string | number) => {
      const slack = 1e-6 * Math.abs(Number(date))
      const found = this.calendar
        ? this.calendar.parse(String(date))
        : { from: Number(date) - slack, until: Number(date) + (slack || 1e-9) }
      if (found && Number.isFinite(found.from)) return found
      const hint = `Write it like those of the data, such as ${this.labels()[0]}.`
      throw new WhetstoneError(
        'bad_recipe',
        `"${String(date).slice(0, 60)}" is not a time that the data can have.`,
        hint,
      )
    }
    const [from, until] = [first === null ? -Infinity : span(first).from, last === null ? Infinity : span(last).until]
    const kept = this.axis.values.flatMap((time, index) => (time >= from && time < until ? index : []))
    if (kept.length > 0) return kept
    const hint = `The data goes from ${this.labels()[0]} to ${this.labels().at(-1)}.`
    throw new WhetstoneError('bad_recipe', 'No frame lies within the dates.', hint)
  }

  /** The next `count` times. Months keep to the middle or the last day of the month, where the data does. */
  continued({ unit, size }: Cadence, count: number): number[] {
    const { calendar } = this
    const times = this.axis.values
    const last = times.at(-1)!
    if (unit !== 'months' || !calendar) return Array.from({ length: count }, (_, step) => last + (step + 1) * size)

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

  /** Times as a file stores them. */
  encoded(times: number[]): Axis {
    if (!this.calendar) return { ...this.axis, values: times }
    const { units, encode } = readTimeUnits(this.axis.attributes.units!, this.calendar)
    return { ...this.axis, attributes: { ...this.axis.attributes, units }, values: times.map(encode) }
  }
}
