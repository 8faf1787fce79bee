/** Valid ranges, calendars and undated months. `make_conventions.py` wrote the fixtures in `grids/`. */
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { describeCadence } from '../../../src-main/contract/grid'
import { Calendar, readTimeUnits } from '../../../src-main/forecast/grids/calendar'
import { readValues } from '../../../src-main/forecast/grids/conventions'
import { inspect } from '../../../src-main/forecast/grids/describe'
import { Timeline } from '../../../src-main/forecast/grids/timeline'
import { openArrays } from '../../../src-main/formats/arrays/open'
import { temporaryFolder } from '../../support/app'
import { gridFixture, range, readGrid, writeGrid } from '../../support/grids'

const folder = temporaryFolder()
afterAll(() => folder[Symbol.dispose]())

const fault = (name: string) => gridFixture(`../faults/${name}`)
const readTimes = (values: number[], attributes: Record<string, string | number[]>) =>
  readGrid(
    writeGrid(
      join(folder.path, `${crypto.randomUUID()}.nc`),
      { time: { values, attributes }, x: range(2) },
      { u: () => 1 },
    ),
  )

test('a code outside the valid range of packed values is missing', async () => {
  expect((await inspect(fault('flag-codes.nc'), {})).variables).toMatchObject([{ name: 'ice', missing: 60 }])
})

const ranges = {
  packed: [NaN, 0, 1, NaN],
  packed_min: [NaN, -3, 0, 90],
  packed_max: [-11.5, -9, 41, NaN],
  packed_as_float: [NaN, 0, 1, NaN],
  unpacked: [NaN, 270, 310, NaN],
  unpacked_offset: [NaN, 150, 477.65, NaN],
  unpacked_falling: [NaN, 10, 0, NaN],
  unpacked_as_int: [NaN, 273, 276, NaN],
  unsigned: [0, 0.8, 1, NaN],
  unsigned_min: [NaN, NaN, 130, 255],
  unsigned_short: [1, 32_769, 65_530, NaN],
  unsigned_by_range: [0, 200, 250, NaN],
  text_range: [NaN, 0, 100, NaN],
}
const onlyInNetcdf4 = {
  ubyte: [0, 0.8, 1, NaN],
  signed_ubyte: [0, 127, -128, -1],
  unwritten_ushort: [0, 1, 65_534, NaN],
}

test.each([
  ['ranges-3.nc', ranges],
  ['ranges-4.nc', { ...ranges, ...onlyInNetcdf4 }],
])('each way of stating a range and a sign in %s gives the right values', async (file, expected) => {
  using opened = await openArrays(gridFixture(file))
  for (const [name, values] of Object.entries(expected)) {
    const read = [...readValues(opened.arrays.get(name)!, [0, 0], [1, 4])]
    expect(read, name).toEqual(values.map((value) => (Number.isNaN(value) ? NaN : expect.closeTo(value, 3))))
  }
})

test('dates around the Gregorian reform and before the year 1 are those of cftime', async () => {
  const cases = JSON.parse(readFileSync(gridFixture('early-dates.json'), 'utf8'))
  expect(cases).toHaveLength(94)
  for (const [name, units, value, date] of cases) {
    const calendar = new Calendar(name)
    const moment = readTimeUnits(units, calendar).decode(value)
    expect([calendar.format(moment, true), calendar.parse(date)?.from], `${value} ${units}, ${name}`).toEqual([
      date,
      moment,
    ])
  }
  const { times } = await readGrid(fault('origin-1582.nc'))
  expect([times[0], times.at(-1)]).toEqual(['2000-01-01', '2000-01-30'])
  expect(['1582-10-05', '1582-10-14'].map((day) => new Calendar().parse(day))).toEqual([undefined, undefined])
})

test('a calendar is known by any of its usual names', async () => {
  const names = {
    '360_day': ['360', '360_days', '360-Day', 'THIRTY_DAY_MONTHS'],
    noleap: ['365', '365_day', '365 days', 'NO_LEAP'],
    all_leap: ['366', '366_day', 'allleap'],
    standard: ['Gregorian', 'utc', 'tai'],
    proleptic_gregorian: ['proleptic Gregorian', 'ISO8601'],
  }
  for (const [name, spellings] of Object.entries(names))
    for (const spelling of spellings) expect(new Calendar(spelling).name, spelling).toBe(name)
  expect(() => new Calendar('lunar')).toThrow('is not known')
  const { times, grid, warnings, timeline } = await readGrid(fault('calendar-360.nc'))
  expect(timeline.encoded([]).attributes).toEqual({ units: 'days since 1960-01-01', calendar: '360_day' })
  expect([times.slice(0, 2), grid.cadence, warnings]).toEqual([
    ['1960-01-16', '1960-02-16'],
    { unit: 'months', size: 1 },
    [],
  ])
})

test('a file may define its own calendar, or have none', async () => {
  const units = 'days since 0001-01-01'
  const month_lengths = [34, 31, 32, 30, 29, 27, 28, 28, 28, 32, 32, 34]
  const own = await readTimes([33, 34, 365, 365 + 34, 730 + 1], {
    units,
    month_lengths,
    leap_year: [2],
    leap_month: [1],
  })
  expect(own.times).toEqual(['0001-01-34', '0001-02-01', '0002-01-01', '0002-01-35', '0003-01-01'])
  await expect(readTimes([0, 1], { units, month_lengths: [30] })).rejects.toThrow('cannot be read')
  expect((await readTimes([0, 1], { units, calendar: 'none' })).times).toEqual(['0', '1'])
})

test('months in days with no origin are even', async () => {
  const { grid, warnings, timeline } = await readGrid(fault('month-lengths.nc'))
  expect([grid.cadence, warnings]).toEqual([{ unit: 'months', size: 1 }, []])
  expect(timeline.continued(grid.cadence, 2)).toEqual([1095, 1126])
})

const dayOf = (month: number) => (Date.UTC(2000, month) - Date.UTC(2000, 0)) / 864e5
const undated = (values: number[], units?: string) =>
  new Timeline({ name: 't', attributes: units ? { units } : {}, values })

test.each([
  ['1 month', 'days', (at: number) => dayOf(at + 7)],
  ['1 month', undefined, dayOf],
  ['1 month', 'hours', (at: number) => 24 * dayOf(at)],
  ['1 month', 's', (at: number) => 86_400 * dayOf(at)],
  ['1 month', 'day', (at: number) => (dayOf(at) + dayOf(at + 1)) / 2],
  ['1 month', 'years', (at: number) => 2000 + dayOf(at) / 365.25],
  ['3 months', 'days', (at: number) => dayOf(3 * at)],
  ['1 year', 'days', (at: number) => dayOf(12 * at)],
])('undated steps of %s in %s have no gap, and go on as the calendar does', (spacing, units, timeAt) => {
  const timeline = undated(range(55).map(timeAt), units)
  const cadence = timeline.cadence()!
  expect([describeCadence(cadence), timeline.gaps(cadence)]).toEqual([spacing, []])
  expect(timeline.continued(cadence, 40)).toEqual(range(40, 1, 55).map((at) => expect.closeTo(timeAt(at), 5)))
})

test('a missing month is still a gap, and even or irregular steps are not months', () => {
  const gapped = undated(range(20).toSpliced(9, 1).map(dayOf), 'days')
  expect(gapped.gaps(gapped.cadence()!)).toEqual([9])
  expect(undated(range(9, 30), 'days').cadence()).toEqual({ unit: 'plain', size: 30 })
  expect(undated(range(9).map(dayOf), 'seconds').cadence()!.unit).toBe('plain')
})

test('a forecaster that stored monthly steps as a plain number reads them as months', () => {
  const months = { unit: 'months', size: 1 } as const
  expect(undated(range(9).map(dayOf), 'days').matching({ unit: 'plain', size: 31 })).toEqual(months)
  expect(undated([0, 31, 62], 'days').matching(months)).toEqual(months)
  expect(undated([0, 7, 14], 'days').matching(months)).toBeUndefined()
  expect(undated([0, 7, 14], 'days').matching({ unit: 'plain', size: 1 })).toBeUndefined()
})
