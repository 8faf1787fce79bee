/** Forecasters on real grids, with default settings. */
import { execFileSync } from 'node:child_process'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { temporaryFolder } from '../support/app'
import { resultOf, settings } from '../support/cli'
import { folderIn } from './support'

const home = temporaryFolder()
afterAll(() => home[Symbol.dispose]())
const runs = new Map<string, string>()

/** The last figure is neuraloperator's RMSE over that of persistence. */
test.for([
  ['grids/ostia_monthly.nc', {}, 0.69],
  ['grids/Tstorm.cdf', {}, 0.995],
  ['pde/burgers_16_y.npy', { axes: ['sample', 'time', 'width'] }, 0.12],
] as const)(
  'on %s it beats persistence, with an error near the peer’s or below',
  async ([name, fields, peer], context) => {
    const data = join(folderIn('WHETSTONE_SHARED', context), 'data', name)
    const { run, after } = await resultOf(home.path, 'train', ...settings({ data, ...fields }))
    runs.set(name, run)
    expect(after.rmse / after.persistence_rmse).toBeLessThan(Math.min(1, 1.1 * peer))
  },
)

const CHECK = `
import json, sys, xarray
given, made = (xarray.open_dataset(path).surface_temperature for path in sys.argv[1:])
xarray.align(given[-1], made[0], join="exact")
print(json.dumps({
    "times": [str(time)[:16] for time in made.time.values],
    "units": made.units,
    "land": bool((made.isnull() == given[-1].drop_vars("time").isnull()).all()),
    "near": float(abs(made[0] - given[-1]).mean()) < 1,
}))`

test('xarray opens a forecast, with its land missing and its months continued', async (context) => {
  const python = folderIn('WHETSTONE_XARRAY_PYTHON', context)
  const data = join(folderIn('WHETSTONE_SHARED', context), 'data/grids/ostia_monthly.nc')
  const { path } = await resultOf(
    home.path,
    'forecast',
    runs.get('grids/ostia_monthly.nc')!,
    '--data',
    data,
    '--steps',
    '5',
  )
  expect(JSON.parse(execFileSync(python, ['-c', CHECK, data, path], { encoding: 'utf8' }))).toEqual({
    times: ['2010-10-16T12:00', '2010-11-16T00:00', '2010-12-16T12:00', '2011-01-16T12:00', '2011-02-15T00:00'],
    ...{ units: 'K', land: true, near: true },
  })
})
