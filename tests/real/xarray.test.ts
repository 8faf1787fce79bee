/** A forecast of a real grid, read back by xarray. */
import { execFileSync } from 'node:child_process'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { temporaryFolder } from '../support/app'
import { resultOf, settings } from '../support/cli'
import { folderIn, sharedFolder } from './support'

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
  const data = join(sharedFolder(context), 'data/grids/ostia_monthly.nc')
  using home = temporaryFolder()
  const { run } = await resultOf(home.path, 'train', ...settings({ data, max_steps: 4, width: 8, layers: 1 }))
  const { path } = await resultOf(home.path, 'forecast', run, '--data', data, '--steps', '5')
  expect(JSON.parse(execFileSync(python, ['-c', CHECK, data, path], { encoding: 'utf8' }))).toEqual({
    times: ['2010-10-16T12:00', '2010-11-16T00:00', '2010-12-16T12:00', '2011-01-16T12:00', '2011-02-15T00:00'],
    ...{ units: 'K', land: true, near: true },
  })
})
