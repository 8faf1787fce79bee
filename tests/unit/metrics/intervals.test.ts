import { expect, test } from 'vitest'
import { Random } from '../../../src-main/formats/random'
import { meanOfRows } from '../../../src-main/metrics/task/metric'
import { differences, measure, taskScores } from '../../../src-main/metrics/task/score'
import { answered } from '../../support/answers'

const marks = (rows: number, isRight: (row: number) => boolean) => ({
  mark: meanOfRows(Array.from({ length: rows }, (_, row) => Number(isRight(row)))),
})
const intervalOf = (rows: number, right: number) => taskScores(marks(rows, (row) => row < right)).intervals.mark!

test('on many rows, the interval is the normal one', () => {
  const margin = 1.96 * Math.sqrt((0.8 * 0.2) / 1000)
  expect(intervalOf(1000, 800)).toEqual([expect.closeTo(0.8 - margin, 2), expect.closeTo(0.8 + margin, 2)])
})

test("when every row is right or wrong, the interval is Clopper and Pearson's", () => {
  // SciPy's binomtest(20, 20).proportion_ci() begins at 0.83157.
  expect(intervalOf(20, 20)).toEqual([expect.closeTo(0.83157, 5), 1])
  expect(intervalOf(20, 0)).toEqual([0, expect.closeTo(1 - 0.83157, 5)])
  expect(intervalOf(1, 1)).toEqual([expect.closeTo(0.025), 1])
})

test.each([0.5, 0.9, 0.98])('on 40 rows, about 95%% of intervals hold a true share of %f', (share) => {
  let [covered, chance] = [0, (1 - share) ** 40]
  for (let right = 0; right <= 40; right++) {
    const [low, high] = intervalOf(40, right)
    if (low <= share && share <= high) covered += chance
    chance *= ((40 - right) / (right + 1)) * (share / (1 - share))
  }
  expect(covered).toBeGreaterThan(0.91)
})

test('the seed alone decides the resamples', () => {
  const random = new Random(0, 'test')
  const mark = meanOfRows(Array.from({ length: 200 }, () => random.next()))
  const alone = taskScores({ mark }, 3).intervals.mark
  expect(taskScores({ other: mark, mark }, 3).intervals.mark).toEqual(alone)
  expect(taskScores({ mark }, 4).intervals.mark).not.toEqual(alone)
})

test('pairing finds a lead that two overlapping intervals would hide', () => {
  const [model, rival] = [marks(400, (row) => row < 212), marks(400, (row) => row < 200)]
  expect(taskScores(model).intervals.mark![0]).toBeLessThan(taskScores(rival).metrics.mark!)
  const { value, interval } = differences(model, rival).mark!
  expect(value).toBeCloseTo(0.03)
  expect(interval[0]).toBeGreaterThan(0)
  // The same lead, from a model that is right on other rows, could be luck.
  expect(
    differences(
      marks(400, (row) => row >= 188),
      rival,
    ).mark!.interval[0],
  ).toBeLessThan(0)
})

test('a few rows show no lead, and do not prove a tie', () => {
  expect(
    differences(
      marks(3, () => true),
      marks(3, () => false),
    ).mark!.interval[0],
  ).toBeLessThan(0)
  expect(
    differences(
      marks(20, () => true),
      marks(20, () => true),
    ).mark,
  ).toEqual({
    value: 0,
    interval: [expect.closeTo(-0.168, 3), expect.closeTo(0.168, 3)],
  })
})

test.each(['macro_f1', 'chrf'] as const)('a resample under %s scores as its rows would, written out', (name) => {
  const rows = answered([
    ['apples and pears', 'apples'],
    ['apples', 'apples'],
    ['plums', 'apples and pears'],
    ['figs', 'plums'],
  ])
  const repeated = measure([name], [rows[0]!, rows[0]!, rows[1]!, rows[3]!])
  expect(measure([name], rows)[name]!.scoreOf(Uint32Array.of(2, 1, 0, 1))).toBe(taskScores(repeated).metrics[name])
})

test('no rows give no score, and marks that cannot be compared are refused', () => {
  expect(taskScores(measure(['accuracy', 'macro_f1', 'chrf'], []))).toEqual({ metrics: {}, intervals: {} })
  expect(() => differences(marks(3, Boolean), marks(4, Boolean))).toThrow('cannot pair 3 rows with 4')
  for (const mark of [NaN, 1.5, -1]) expect(() => meanOfRows([1, mark])).toThrow('from 0 to 1')
})

test('with three rows of each label, the interval of macro F1 is not dragged down by the resamples that lose some', () => {
  const random = new Random(0, 'test')
  const pairs = Array.from({ length: 240 }, (_, row) => {
    const reply = random.next() < 0.85 ? row % 80 : Math.floor(random.next() * 80)
    return [`${row % 80}`, `${reply}`] as const
  })
  const { metrics, intervals } = taskScores(measure(['macro_f1'], answered(pairs)))
  const [low, high] = intervals.macro_f1!
  expect((low + high) / 2).toBeCloseTo(metrics.macro_f1!, 2)
})
