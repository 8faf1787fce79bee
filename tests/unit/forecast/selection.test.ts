import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { architectureOf, minBytes, Settings } from '../../../src-main/contract/forecaster'
import { Selection } from '../../../src-main/contract/grid'
import { inspect, summarize } from '../../../src-main/forecast/grids/describe'
import { advance, initialState, SIDE, transform, VISCOSITY } from '../../../src-main/forecast/grids/simulation'
import { temporaryFolder } from '../../support/app'
import { days, gridFixture, range, readGrid, writeGrid, writeSea } from '../../support/grids'

const scratch = temporaryFolder()
afterAll(() => scratch[Symbol.dispose]())
const newFolder = () => mkdtempSync(join(scratch.path, 'grids-'))
const space = { lat: [0, 1], lon: [0, 1] }

test('a region may cross the meridian, and depths and dates narrow it further', async () => {
  const selection = { region: [-1, 90, -100, 5], depths: [8], dates: ['2000-02-28', '2000-02'] }
  const { grid, frames, times } = await readGrid(gridFixture('classic-packed.nc'), selection)
  expect([grid.height.values, grid.width.values, grid.width.periodic]).toEqual([[0, 10], [-90, 0], false])
  expect([grid.channels.map(({ name }) => name), times]).toEqual([['temp at 10 m'], ['2000-02-28', '2000-02-29']])
  expect(frames).toEqual([
    [43, 40, 47, 44],
    [67, 64, 71, 68],
  ])
})

test('coarsening averages the sea, and keeps as land what is half land or more', async () => {
  const path = writeSea(newFolder(), 'sea.nc', (_, y, x) => (y < 2 && x < 3 ? NaN : y === 5 && x === 0 ? NaN : x), 2)
  const { grid, frames } = await readGrid(path, { coarsen: 2 })
  expect([grid.height.values, grid.width.values[0], grid.width.periodic]).toEqual([[6, 30, 54], 15, true])
  expect(frames[0]!.slice(12)).toEqual([NaN, NaN, 4.5, 6.5, 8.5, 10.5])
  expect(frames[0]![0]).toBeCloseTo(2 / 3)
})

test.each([
  [{ variables: ['ssh'] }, /Did you mean "sst"/],
  [{ region: [70, 80, 0, 100] }, /from 0.00 to 60.00/],
  [{ coarsen: 9 }, /has 6 cells/],
  [{ axes: ['time', 'time', 'width'] }, /Correct `axes`/],
])('%j is refused with a next step', async (selection, hint) => {
  await expect(readGrid(writeSea(newFolder()), selection)).rejects.toMatchObject({ hint: expect.stringMatching(hint) })
})

test('an axis with no degrees is periodic when its ends meet as its neighbours do', async () => {
  const periodic = async (field: (time: number, y: number, x: number) => number, selection = {}) => {
    const path = writeGrid(join(newFolder(), 'a.nc'), { time: range(9), y: range(20), x: range(24) }, { field })
    const { grid } = await readGrid(path, selection)
    return [grid.height.periodic, grid.width.periodic]
  }
  const ring = (time: number, y: number, x: number) => Math.sin((Math.PI * x) / 12 + time + y / 9)
  expect(await periodic(ring)).toEqual([false, true])
  expect(await periodic(ring, { region: [0, 99, 0, 15] })).toEqual([false, false])
  expect(await periodic(ring, { periodic: 'height' })).toEqual([true, false])
  expect(await periodic((time, y, x) => time * y * (19 - y) * x * (23 - x))).toEqual([false, false])
})

test("a folder is read in order of its dates, by each file's own units and packing", async () => {
  const folder = newFolder()
  mkdirSync(join(folder, '2001'))
  writeFileSync(join(folder, 'README.txt'), 'notes')
  writeFileSync(join(folder, '._a.nc'), 'what macOS leaves')
  writeGrid(join(folder, 'a.nc'), { time: days([0], '2001-01-03'), ...space }, { u: () => 1 }, { scale_factor: [30] })
  writeGrid(join(folder, '2001', 'z.nc'), { time: days([1, 0]), ...space }, { u: (time) => 20 - 10 * time })
  writeGrid(join(folder, 'v.nc'), { time: days(range(3)), ...space }, { v: (time) => -time - 1 })
  const { frames, times, grid } = await readGrid(folder)
  expect([times, grid.channels.map(({ name }) => name)]).toEqual([
    ['2001-01-01', '2001-01-02', '2001-01-03'],
    ['u', 'v'],
  ])
  expect(frames.map((frame) => frame.slice(0, 2))).toEqual([
    [10, -1],
    [20, -2],
    [30, -3],
  ])
  expect((await inspect(folder, {})).variables).toMatchObject([{ shape: [3, 2, 2] }, { shape: [3, 2, 2] }])
})

test('files with no times go by the numbers in their names', async () => {
  const folder = newFolder()
  for (const step of [10, 9, 100]) writeGrid(join(folder, `step${step}.nc`), space, { u: () => step })
  expect((await readGrid(folder)).frames.map(([value]) => value)).toEqual([9, 10, 100])
})

test.each([
  ['two frames for 2001-01-01', { time: days([0]), ...space }, {}],
  ['other coordinates', { time: days([1]), ...space, lat: [0, 2] }, {}],
  ['other units', { time: days([1]), ...space }, { units: 'K' }],
  ['other kinds of time', { time: [1], ...space }, {}],
])('a folder with %s is refused, with the file', async (fault, coordinates, attributes) => {
  const folder = newFolder()
  writeGrid(join(folder, 'a.nc'), { time: days([0]), ...space }, { u: () => 1 })
  writeGrid(join(folder, 'b.nc'), coordinates, { u: () => 1 }, attributes)
  await expect(readGrid(folder)).rejects.toThrow(new RegExp(`${fault}.*b\\.nc`))
})

test('the coarsening that is proposed fits in half of the memory', async () => {
  const path = writeGrid(join(newFolder(), 'a.nc'), { time: range(2), y: range(200), x: range(300) }, { u: () => 1 })
  const proposed = async (memory: number, coarsen = 1) =>
    summarize({ path, selection: Selection.parse({ coarsen }) }, memory, {})
  expect([(await proposed(16e9)).coarsen, (await proposed(1e9)).coarsen]).toEqual([1, 2])
  expect(minBytes(architectureOf(Settings.parse({}), (await proposed(1e9, 2)).grid))).toBeLessThan(5e8)
})

test('the simulation carries its tracer with the flow', () => {
  // A shear flow with vorticity sin y has the velocity u = cos y, which carries a tracer of sin x along the x axis.
  const [x, y] = [
    (cell: number) => (2 * Math.PI * (cell % SIDE)) / SIDE,
    (cell: number) => (2 * Math.PI * Math.floor(cell / SIDE)) / SIDE,
  ]
  const start = Float64Array.from(range(SIDE ** 2).flatMap((cell) => [Math.sin(y(cell)), Math.sin(x(cell))]))
  const field = transform(
    range(10).reduce((state) => advance(state, 0.04), transform(start, 'transform')),
    'inverseTransform',
  )
  const faded = Math.exp(-0.4 * VISCOSITY)
  for (const cell of range(50, 79)) {
    expect(field[2 * cell]).toBeCloseTo(faded * Math.sin(y(cell)), 6)
    expect(field[2 * cell + 1]).toBeCloseTo(faded * Math.sin(x(cell) - 0.4 * Math.cos(y(cell))), 2)
  }
  expect(initialState(1)).not.toEqual(initialState(0))
})

test('a value outside the valid range is missing, however a packed file gives that range', async () => {
  const first = async (attributes: Record<string, number[]>) => {
    const path = writeGrid(
      join(newFolder(), 'a.nc'),
      { time: range(2), x: range(3) },
      { u: (_, x) => [-500, 5, 50][x]! },
      attributes,
    )
    return (await readGrid(path)).frames[0]
  }
  expect(await first({ valid_range: [-10, 10] })).toEqual([NaN, 5, NaN])
  expect(await first({ valid_min: [0], valid_max: [30], scale_factor: [0.5] })).toEqual([NaN, 2.5, 25])
})

test('rows that are only counted are no latitudes, and dates written as digits are refused', async () => {
  const path = (time: object) =>
    writeGrid(join(newFolder(), 'a.nc'), { time: time as number[], ...space }, { u: () => 1 })
  expect((await readGrid(path(range(2)))).grid.height.geographic).toBe(false)
  await expect(readGrid(path({ values: [20200131], attributes: { units: 'day as %Y%m%d.%f' } }))).rejects.toThrow(
    'as digits',
  )
})
