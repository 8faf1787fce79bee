import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { describeCadence } from '../../../src-main/contract/grid'
import { Calendar, readTimeUnits } from '../../../src-main/forecast/grids/calendar'
import { Timeline } from '../../../src-main/forecast/grids/timeline'
import { gridFixture } from '../../support/grids'

function timelineOf(dates: string[], calendar = 'standard') {
  const values = dates.map((date) => new Calendar(calendar).parse(date)!.from)
  return new Timeline({ name: 'time', attributes: { units: 'hours since 2000-01-01', calendar }, values })
}

test('dates are those of cftime, in every calendar, and go back to the same numbers', () => {
  const cases = JSON.parse(readFileSync(gridFixture('dates.json'), 'utf8'))
  expect(cases).toHaveLength(48)
  for (const [name, units, value, date] of cases) {
    const calendar = new Calendar(name)
    const { decode, encode } = readTimeUnits(units, calendar)
    expect(calendar.format(decode(value), true), `${value} ${units}, ${name}`).toBe(date.replace(/:00$/, ''))
    expect(encode(decode(value))).toBeCloseTo(value, 3)
  }
})

test('a count of months is taken by the calendar, and written as days', () => {
  const calendar = new Calendar()
  const { decode, units } = readTimeUnits('months since 1960-01-01', calendar)
  expect([calendar.format(decode(13)), calendar.format(decode(1.5)), units]).toEqual([
    '1961-02-01',
    '1960-02-15 12:00',
    'days since 1960-01-01',
  ])
})

test.each(['fortnights since 2000-01-01', 'days since yesterday', 'days since 2001-02-30'])(
  '"%s" is refused',
  (units) => {
    expect(() => readTimeUnits(units, new Calendar())).toThrow('cannot be read')
  },
)

test.each([
  ['6 hours', ['2000-02-28 12:00', '2000-02-28 18:00'], ['2000-02-29 00:00', '2000-02-29 06:00']],
  ['1 day', ['2000-02-27', '2000-02-28'], ['2000-03-01', '2000-03-02'], 'noleap'],
  ['1 month', ['2003-11-01', '2003-12-01', '2004-01-01'], ['2004-02-01', '2004-03-01']],
  ['1 month', ['2003-11-30', '2003-12-31', '2004-01-31'], ['2004-02-29', '2004-03-31']],
  ['1 month', ['2003-11-16', '2003-12-16 12:00', '2004-01-16 12:00'], ['2004-02-15 12:00', '2004-03-16 12:00']],
  ['1 year', ['2002-07-01', '2003-07-01'], ['2004-07-01', '2005-07-01']],
])('frames %s apart, at %j, go on at %j', (spacing, dates, next, calendar?) => {
  const timeline = timelineOf(dates, calendar)
  const cadence = timeline.cadence()!
  expect([describeCadence(cadence), timeline.gaps(cadence)]).toEqual([spacing, []])
  expect(timeline.labels(timeline.continued(cadence, 2))).toEqual(next)
})

test('a missing month is a gap, and dates reach to the end of what they name', () => {
  const timeline = timelineOf(['2003-11-15', '2003-12-15', '2004-02-15', '2004-03-15', '2004-04-15'])
  expect(timeline.gaps(timeline.cadence()!)).toEqual([2])
  expect([timeline.within([2004, '2004-03']), timeline.within([null, 2003])]).toEqual([
    [2, 3],
    [0, 1],
  ])
  expect(() => timeline.within([2005, null])).toThrow('No frame lies within')
  expect(() => timeline.within(['15/11/2003', null])).toThrow('is not a time')
})
