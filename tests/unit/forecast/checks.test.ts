/** What `eval` and `forecast` warn of or refuse, and how long an uploaded grid is kept. */
import {
  existsSync,
  linkSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  utimesSync,
} from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, test } from 'vitest'
import { resultOf } from '../../support/cli'
import { gridFixture, range, readGrid, seaAxes, smallModel, wave, writeGrid, writeSea } from '../../support/grids'
import { openRuns } from '../../support/runs'

const { app, ended } = await openRuns()
let files = 0
const newPath = (extension = '.nc') => join(app.folder, `file-${files++}${extension}`)
/** Writes two variables with values, and one that never has any. `salt` is missing at the times `blank`. */
const writeOcean = (blank: number[] = []) =>
  writeGrid(newPath(), seaAxes(), {
    sst: wave,
    salt: (time, y) => (blank.includes(time) ? NaN : 35 + y),
    ice: () => NaN,
  })
const data = writeOcean()
const recipe = { ...smallModel, data, max_steps: 1 }
const { run } = await ended((await app.call('runs.start', { recipe })).run)
const forecast = (more = {}) => app.call('forecasts.create', { target: run, data, steps: 2, out: newPath(), ...more })

test('a score on frames that were trained on has a warning, whose dates leave them out', async () => {
  const { warnings, rows } = await app.call('scores.evaluate', { target: run, data, sheet: 'One' })
  expect([rows, warnings]).toEqual([
    38,
    [expect.stringContaining('32 of the 40 frames, from 2001-01-01 to 2001-02-01'), expect.stringContaining('--sheet')],
  ])
  const dates = /`--dates (\S+)`/.exec(warnings![0]!)![1]!
  const heldOut = await resultOf(app.home.root, 'eval', run, '--data', data, '--dates', dates)
  expect(heldOut).toMatchObject({ rows: 6, warnings: [], loss: (await app.call('runs.show', { run })).after!.loss })
  await expect(app.call('scores.evaluate', { target: run, data, dates: [2005, null] })).rejects.toThrow('No frame lies')
  await expect(app.call('scores.evaluate', { target: 'a.gguf', data: 'a.csv', dates: [1, 2] })).rejects.toThrow(
    'Only a forecaster',
  )
})

test('a start past the data has a warning', async () => {
  expect(await forecast({ start: '2030' })).toMatchObject({
    first: '2001-02-10',
    warnings: ['The start, 2030, is past the end of the data, so the forecast starts from 2001-02-09.'],
  })
})

test('a last frame that lacks a variable is refused, with a start that works', async () => {
  const [blank, out] = [writeOcean([37, 39]), newPath()]
  await expect(forecast({ data: blank, out })).rejects.toMatchObject({
    code: 'bad_data',
    message: expect.stringContaining('and "salt" is wholly missing at 2001-02-09'),
    hint: expect.stringContaining('such as 2001-02-08'),
  })
  expect(existsSync(out)).toBe(false)
  expect(await forecast({ data: blank, start: '2001-02-08' })).toMatchObject({
    first: '2001-02-09',
    warnings: [expect.stringContaining('no value of "salt" at 2001-02-07')],
  })
})

test.each(['.csv', '.JSON', '.npy', '.h5', '.zarr', '.grib2'])(
  'NetCDF is not written to a %s file',
  async (extension) => {
    const out = newPath(extension)
    await expect(forecast({ out })).rejects.toMatchObject({ code: 'bad_request', hint: expect.stringContaining('.nc') })
    expect(existsSync(out)).toBe(false)
  },
)

test.each([symlinkSync, linkSync])('a forecast never replaces its data through a link (%#)', async (makeLink) => {
  const [other, before] = [newPath(), readFileSync(data)]
  makeLink(data, other)
  await expect(forecast({ out: other, overwrite: true })).rejects.toMatchObject({ code: 'bad_request' })
  await expect(forecast({ data: other, out: data, overwrite: true })).rejects.toMatchObject({ code: 'bad_request' })
  expect(readFileSync(data)).toEqual(before)
})

test('months with no origin keep every window, and are forecast', async () => {
  const months = gridFixture('../faults/month-lengths.nc')
  const trained = await ended((await app.call('runs.start', { recipe: { ...recipe, data: months } })).run)
  expect([trained.data, trained.warnings]).toMatchObject([{ train_rows: 27, eval_rows: 5, dropped: 0 }, []])
  const { path, warnings } = await forecast({ target: trained.run, data: months, out: newPath('') })
  expect([(await readGrid(path)).times, warnings]).toEqual([['1095', '1126'], []])
})

test('a region that is all land is refused for being empty, and sparse data is not', async () => {
  const region = [48, 60, 0, 60]
  const empty = { code: 'no_usable_rows', message: expect.stringContaining('is empty') }
  const path = writeSea(app.folder)
  await expect(app.call('grids.summarize', { path, selection: { region } })).rejects.toMatchObject(empty)
  await expect(app.call('runs.estimate', { recipe: { ...recipe, data: path, region } })).rejects.toMatchObject(empty)
  const seasonal = writeGrid(
    newPath(),
    { time: range(768), x: range(2) },
    { ice: (time) => (time % 12 === 5 ? 1 : NaN) },
  )
  expect((await app.call('grids.summarize', { path: seasonal, selection: {} })).times).toHaveLength(768)
})

async function upload(frames: number) {
  mkdirSync(app.home.uploads, { recursive: true })
  const sent = writeSea(mkdtempSync(join(app.home.uploads, 'upload-')), 'sea.nc', wave, frames)
  return { sent, path: (await app.call('grids.add', { path: sent })).path! }
}
const hold = (draft: string, path: string | null) => app.call('grids.hold', { draft, path })

function age(path: string, days: number): void {
  const [folder, then] = [dirname(path), new Date(Date.now() - days * 864e5)]
  for (const name of ['', ...readdirSync(folder, { recursive: true, encoding: 'utf8' })])
    utimesSync(join(folder, name), then, then)
}

test('an uploaded grid goes when the last run or draft that needs it does', async () => {
  const { path, sent } = await upload(20)
  const create = async (data: string) => (await app.call('runs.create', { recipe: { ...recipe, data } })).run
  const [first, second] = [await create(path), await create(path)]
  await hold('one', path)
  await hold('one', null)
  await app.call('runs.remove', { run: first })
  await hold('one', path)
  await hold('two', path)
  await app.call('runs.remove', { run: second })
  await hold('one', null)
  expect(existsSync(path)).toBe(true)
  await hold('two', data)
  expect([dirname(path), sent, data].map(existsSync)).toEqual([false, false, true])

  const other = await upload(21)
  await app.call('runs.remove', { run: await create(other.path) })
  expect(existsSync(other.path)).toBe(false)
})

test('an abandoned grid goes after a day, and one that a draft shows outlasts a clean-up', async () => {
  const [fresh, abandoned, shown] = [await upload(22), await upload(23), await upload(24)]
  await hold('one', shown.path)
  for (const { path } of [abandoned, shown]) age(path, 2)
  await hold('two', null)
  expect(existsSync(abandoned.path)).toBe(false)
  await app.call('settings.clean', { kinds: ['datasets'] })
  expect([fresh.path, shown.path].map(existsSync)).toEqual([true, true])
})
