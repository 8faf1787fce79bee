import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { baselineWarnings, usefulSteps } from '../../../src-main/contract/skill'
import { readCard } from '../../../src-main/forecast/forecaster-file'
import { FrameFile } from '../../../src-main/forecast/grids/frame-file'
import { NetcdfWriter } from '../../../src-main/formats/arrays/netcdf3-writer'
import { openArrays } from '../../../src-main/formats/arrays/open'
import { readSafetensors } from '../../../src-main/formats/safetensors'
import { resultOf, runCli, settings, startCli } from '../../support/cli'
import {
  days,
  gridFixture,
  isLand,
  range,
  readGrid,
  seaAxes,
  smallModel,
  wave,
  writeGrid,
  writeSea,
} from '../../support/grids'
import { numbersOf, openRuns } from '../../support/runs'

const { app, ended, until, resume, filesOf, train: trainLanguage } = await openRuns()
const data = writeSea(app.folder)
const start = async (changes = {}) =>
  (await app.call('runs.start', { recipe: { ...smallModel, data, ...changes } })).run
const train = async (changes = {}) => ended(await start(changes))
const weightsOf = ({ run, checkpoint }: { run: string; checkpoint: number | null }) =>
  join(filesOf(run).checkpoint(checkpoint!), 'forecaster.safetensors')
let files = 0
const newPath = (extension = 'nc') => join(app.folder, `${files++}.${extension}`)
const forecast = (target: string, more = {}) =>
  app.call('forecasts.create', { target, data, steps: 3, out: newPath(), ...more })
const trained = await train({ max_steps: 120 })

test('it starts as persistence, and then beats that and climatology at each lead', () => {
  const { before, after, status, data, warnings } = trained
  expect([status, data, warnings]).toMatchObject(['finished', { train_rows: 30, eval_rows: 6 }, []])
  expect(before!.rmse! / before!.persistence_rmse!).toBeCloseTo(1, 3)
  expect(after!.rmse).toBeLessThan(0.2 * after!.persistence_rmse!)
  expect([after!.channels![0]!.rmse.length, baselineWarnings(after!.channels!)]).toEqual([6, []])
})

test('baselines are in physical units, weighted by latitude, and know only the training period', async () => {
  const cells = range(6).flatMap((y) =>
    range(12).flatMap((x) => (isLand(y, x) ? [] : [{ y, x, weight: Math.cos(((60 - 12 * y) * Math.PI) / 180) }])),
  )
  const field = (time: number, y: number, x: number) => wave(time, y, x) + (time * y) / 4
  const mean = (values: number[]) => values.reduce((total, value) => total + value) / values.length
  const rmse = (error: (time: number, y: number, x: number) => number) =>
    Math.sqrt(
      mean(range(5, 1, 35).flatMap((time) => cells.map(({ y, x, weight }) => weight * error(time, y, x) ** 2))) /
        mean(cells.map(({ weight }) => weight)),
    )

  const run = await train({ data: writeSea(app.folder, 'trend.nc', field), max_steps: 1 })
  const [score] = run.after!.channels!
  expect(score!.persistence_rmse[1]).toBeCloseTo(
    rmse((time, y, x) => field(time, y, x) - field(time - 2, y, x)),
    3,
  )
  expect(score!.climatology_rmse[1]).toBeCloseTo(
    rmse((time, y, x) => field(time, y, x) - mean(range(32).map((past) => field(past, y, x)))),
    3,
  )
  expect((await readCard(weightsOf(run))).statistics.mean[0]).toBeCloseTo(
    mean(range(32).flatMap((time) => cells.map(({ y, x }) => field(time, y, x)))),
    3,
  )
})

test("a forecast has the input's coordinates, units and land, and goes on in time", async () => {
  const { path } = await resultOf(
    app.home.root,
    'forecast',
    trained.run,
    '--data',
    data,
    '--steps',
    '3',
    '--out',
    newPath(),
  )
  const [made, truth] = [await readGrid(path), await readGrid(writeSea(app.folder, 'longer.nc', wave, 43))]
  expect([made.grid, made.times]).toEqual([truth.grid, ['2001-02-10', '2001-02-11', '2001-02-12']])
  made.frames.flat().forEach((value, at) => {
    const real = truth.frames.slice(40).flat()[at]!
    if (Number.isNaN(real)) expect(value).toBeNaN()
    else expect(Math.abs(value - real)).toBeLessThan(1)
  })
  await expect(forecast(trained.run, { out: path })).rejects.toMatchObject({ code: 'already_exists' })
  await expect(forecast(trained.run, { out: data, overwrite: true })).rejects.toThrow('would become part of the data')
})

test('levels, samples and a calendar come through to the forecast', async () => {
  const levels = gridFixture('nc4-deflated.nc')
  const { run } = await train({ data: levels, eval_fraction: 0, max_steps: 1, learning_rate: 1e-9 })
  const [made, given] = [
    await readGrid((await forecast(run, { data: levels, start: '2000-02-28' })).path),
    await readGrid(levels),
  ]
  expect([made.grid, made.times]).toEqual([given.grid, ['2000-02-29', '2000-02-30', '2000-03-01']])
  expect(made.frames[2]!.map((value) => Math.round(value))).toEqual(given.frames[1])

  const lines = writeGrid(
    newPath(),
    { member: range(5), time: range(4, 6), x: range(8) },
    { u: (sample, time, x) => 100 * sample + time + x + 1 },
  )
  const several = await train({ data: lines, max_steps: 1, learning_rate: 1e-9 })
  expect(several.data).toMatchObject({ train_rows: 8, eval_rows: 2 })
  const { frames, times } = await readGrid((await forecast(several.run, { data: lines, steps: 2 })).path)
  expect([times, frames.map(([first]) => Math.round(first!))]).toEqual([
    ['24', '30'],
    [4, 4, 104, 104, 204, 204, 304, 304, 404, 404],
  ])
})

test.each([
  ['is in degC, and not in K', seaAxes(4), 'degC'],
  ['"lon" has other values', { ...seaAxes(4), lon: range(12, 30, 15) }, 'K'],
  ['its grid is 6 × 6', { ...seaAxes(4), lon: range(6, 60) }, 'K'],
  ['2 days apart, and not 1 day', { ...seaAxes(), time: days(range(4, 2)) }, 'K'],
  ['it has only 1', seaAxes(1), 'K'],
  ['not all there', { ...seaAxes(), time: days([0, 1, 2, 4]) }, 'K'],
])('a forecast is refused when the data: %s', async (fault, coordinates, units) => {
  const out = newPath()
  await expect(
    forecast(trained.run, { data: writeGrid(newPath(), coordinates, { sst: wave }, { units }), out }),
  ).rejects.toThrow(fault)
  expect(existsSync(out)).toBe(false)
})

test('an export is checked, has its normalisation, and forecasts as the run does', async () => {
  const { path, check } = await app.call('exports.create', { run: trained.run })
  expect([check.exported_loss, check.base_loss / trained.before!.loss!]).toEqual([
    trained.after!.loss,
    expect.closeTo(1, 3),
  ])
  expect((await readSafetensors(path)).map(({ name }) => name)).toEqual(
    expect.arrayContaining(['normalisation.mean', 'normalisation.deviation']),
  )
  expect(readFileSync((await forecast(path)).path)).toEqual(readFileSync((await forecast(trained.run)).path))
  const score = await app.call('scores.evaluate', { target: trained.run, data })
  expect([score.rows, score.rmse! < 0.2 * score.persistence_rmse!]).toEqual([38, true])
})

test('fine-tuning starts from the weights and data of a run, and leaves it intact', async () => {
  const before = readFileSync(weightsOf(trained))
  const next = await ended(
    (await app.call('runs.start', { recipe: { from: trained.run, rollout_steps: 4, max_steps: 40, threads: 1 } })).run,
  )
  expect(next.before!.channels).toEqual(trained.after!.channels)
  expect(next.after!.loss).toBeLessThan(next.before!.loss!)
  expect([next.recipe.width, readFileSync(weightsOf(trained))]).toEqual([8, before])
  await expect(start({ from: trained.run, width: 16 })).rejects.toThrow('"width" does not fit')
  await expect(start({ from: trained.run, coarsen: 2 })).rejects.toThrow('does not fit the forecaster')
  const paused = await app.call('runs.create', { recipe: { ...smallModel, data } })
  await expect(start({ from: paused.run })).rejects.toThrow('has not finished')
})

test('a forecaster and a language model are not taken for each other', async () => {
  const language = await trainLanguage({ max_steps: 1 })
  await expect(
    app.call('chat.reply', { target: trained.run, messages: [{ role: 'user', content: 'Hi' }] }),
  ).rejects.toThrow('trained a forecaster')
  await expect(trainLanguage({ from: trained.run })).rejects.toThrow('trained a forecaster')
  await expect(forecast(language.run)).rejects.toThrow('trained a language model')
  await expect(start({ from: language.run })).rejects.toThrow('"method" does not fit')
})

test('a killed run resumes bit for bit, though its data is gone', async () => {
  const recipe = {
    ...smallModel,
    data: writeSea(app.folder, 'gone.nc'),
    rollout_steps: 2,
    max_steps: 150,
    checkpoint_every: 7,
  }
  const unbroken = await train(recipe)
  using host = startCli(app.home.root, ['train', ...settings(recipe), '--json'])
  const { run } = await host.line(({ event }) => event === 'start')
  await host.line(({ event }) => event === 'checkpoint')
  host.child.kill('SIGKILL')
  await until(run, ({ status }) => status === 'interrupted')
  writeFileSync(recipe.data, '')
  const resumed = await resume(run)
  expect(resumed.resumes[0]).toBeGreaterThan(0)
  expect([numbersOf(resumed), resumed.after]).toEqual([numbersOf(unbroken), unbroken.after])
  expect(readFileSync(weightsOf(resumed))).toEqual(readFileSync(weightsOf(unbroken)))
})

test('a stopped run is scored at every lead', async () => {
  const run = await start({ max_steps: 4000 })
  await until(run, ({ steps }) => steps > 2)
  await app.call('runs.stop', { run })
  expect(await ended(run)).toMatchObject({ status: 'stopped', after: { channels: [{ rmse: { length: 6 } }] } })
})

test.each([
  [{ rollout_steps: 31 }, 'Training takes 33 frames in a row: 2 to start from, and 31 to forecast.'],
  [{ eval_fraction: 0.05 }, 'Scoring takes 3 frames in a row'],
  [{ data: writeSea(app.folder, 'holes.nc', (time) => (time % 2 ? NaN : 1)) }, 'never so many that have values'],
  [
    {
      width: 512,
      modes: 256,
      layers: 32,
      data: writeGrid(newPath(), { time: range(3), y: range(256), x: range(256) }, { u: () => 1 }),
    },
    'GB of memory',
  ],
])('%j makes no run', async (changes, message) => {
  const { runs } = await app.call('runs.list', {})
  const { status, last } = await runCli(app.home.root, [
    'train',
    ...settings({ ...smallModel, data, ...changes }),
    '--json',
  ])
  expect([status, last.error.message]).toEqual([message.includes('memory') ? 1 : 2, expect.stringContaining(message)])
  expect((await app.call('runs.list', {})).runs).toHaveLength(runs.length)
})

test('gaps, a missing frame, a constant channel and an unstated fill value are each named, and the rest is learnt', async () => {
  const times = range(60).filter((time) => time !== 10)
  const fields = {
    sst: (at: number, y: number, x: number) => (at === 20 ? NaN : wave(times[at]!, y, x)),
    salt: (at: number) => (at === 20 ? NaN : 35),
  }
  const odd = writeGrid(newPath(), { ...seaAxes(), time: days(times) }, fields)
  const { run, warnings, data, after, metrics } = await train({ data: odd })
  expect(warnings.join('\n')).toMatch(
    /1 day apart.*before 2001-01-12[^]*"salt".*constant[^]*wholly missing, at time 2001-01-22/,
  )
  expect([data!.train_rows, data!.dropped, metrics.some(({ loss }) => loss === null)]).toEqual([40, 5, false])
  expect(after!.channels![0]!.rmse[0]).toBeLessThan(0.5 * after!.channels![0]!.persistence_rmse[0]!)
  const { frames } = await readGrid((await forecast(run, { data: odd })).path)
  expect(new Set(frames.flat().filter((_, at) => at % 2))).toEqual(new Set([35]))

  const marked = writeSea(app.folder, 'marked.nc', (time, y, x) => wave(time, y, x) || -9999)
  expect((await train({ data: marked, max_steps: 1 })).warnings).toEqual([expect.stringContaining('-9999 is in "sst"')])
  expect(numbersOf(await train({ data: marked, fill_value: -9999, max_steps: 120 }))).toEqual(numbersOf(trained))
})

test('it is useful only as far as every channel beats both baselines without a break', () => {
  const channel = (rmse) => ({ name: 'a', units: '', rmse, persistence_rmse: [2, 2, 2], climatology_rmse: [3, 1, 3] })
  const cases = [
    [[1, 0, 1]],
    [[1, 1, 1]],
    [
      [1, 0, 2],
      [1, 0, 1],
    ],
    [[2, 0, 0]],
  ]
  expect(cases.map((each) => usefulSteps(each.map(channel)))).toEqual([Infinity, 1, 2, 0])
})

test('it says plainly where it does not beat a baseline', () => {
  const channel = {
    name: 'u',
    units: '',
    rmse: [1, 2, 3, 4, null],
    persistence_rmse: [1, 3, 2, 2, 9],
    climatology_rmse: [9, 9, 9, 4, 9],
  }
  expect(baselineWarnings([channel])).toEqual([
    'It does not beat persistence at leads 1 and 3 to 4.',
    'It does not beat climatology at lead 4.',
  ])
})

test('the command line inspects a grid, and estimates a run that names no method', async () => {
  expect(await resultOf(app.home.root, 'data', 'inspect', data)).toMatchObject({
    kind: 'grid',
    variables: [{ name: 'sst', shape: [40, 6, 12], missing: 240 }],
  })
  expect(await resultOf(app.home.root, 'train', '--set', `data=${data}`, '--dry-run')).toMatchObject({ steps: 60 })
})

test('held-out frames that this stage or an earlier one trains on are reported', async () => {
  const flatters = (count: number) => [expect.stringContaining(`trains on ${count} of the held-out frames`)]
  expect((await train({ eval_data: writeSea(app.folder, 'start.nc', wave, 5), max_steps: 1 })).warnings).toEqual(
    flatters(5),
  )
  expect((await train({ from: trained.run, dates: [null, '2001-01-20'], max_steps: 1 })).warnings).toEqual(flatters(4))
})

test('variables from two files keep their own levels in a forecast', async () => {
  const folder = join(app.folder, 'downloads')
  mkdirSync(folder)
  const axes = (depth: number[]) => ({ time: days(range(4)), depth, lat: [1, 2], lon: [1, 2] })
  writeGrid(join(folder, 'a.nc'), axes([1, 10, 50]), { heat: (_, level) => level + 1 })
  writeGrid(join(folder, 'b'), axes([5]), { flow: () => 7 })
  const { run } = await train({ data: folder, eval_fraction: 0, max_steps: 1 })
  const { grid, frames } = await readGrid((await forecast(run, { data: folder })).path)
  expect([grid.channels.map(({ level }) => level!.value), frames[2]!.slice(0, 4)]).toEqual([
    [1, 10, 50, 5],
    [1, 2, 3, 7],
  ])
})

test('latitudes that are given for each cell weight the score, and go into the forecast', async () => {
  const path = newPath()
  const axes = Object.entries({ Time: 20, south_north: 2, west_east: 2 }).map(([name, length]) => ({ name, length }))
  const variable = (name: string, attributes: object, at: (time: number, row: number) => number) =>
    ({ name, type: 'f4', axes, attributes, values: range(80).map((cell) => at(cell >> 2, (cell >> 1) & 1)) }) as never
  const variables = [
    variable('T2', { coordinates: 'XLAT' }, (time, row) => time * row),
    variable('XLAT', { units: 'degree_north' }, (_, row) => 60 * row),
  ]
  new NetcdfWriter(path, variables)[Symbol.dispose]()
  const { run, after } = await train({ data: path, max_steps: 1 })
  expect(after!.persistence_rmse).toBeCloseTo(Math.sqrt(0.5 / 1.5))
  using made = await openArrays((await forecast(run, { data: path })).path)
  expect([...made.arrays.get('XLAT')!.read([0, 0], [2, 2])]).toEqual([0, 0, 60, 60])
})

test('a forecaster of the first format still gives its forecast', async () => {
  const stored = join(import.meta.dirname, '../../fixtures/store/forecaster-1')
  const made = await readGrid((await forecast(join(stored, 'forecaster.safetensors'))).path)
  const recorded = await readGrid(join(stored, 'forecast.nc'))
  expect(made.frames.flat()).toEqual(
    recorded.frames.flat().map((value) => (Number.isNaN(value) ? NaN : expect.closeTo(value, 2))),
  )
  using frames = FrameFile.open(join(stored, 'eval.frames'))
  expect([frames.starts(3).length, [...frames.read(7)]]).toEqual([6, (await readGrid(data)).frames[39]])
})
