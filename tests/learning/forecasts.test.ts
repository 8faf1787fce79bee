/** Forecasters on real grids, with default settings. */
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { sharedFolder } from '../real/support'
import { temporaryFolder } from '../support/app'
import { resultOf, settings } from '../support/cli'

const home = temporaryFolder()
afterAll(() => home[Symbol.dispose]())

/** The last figure is neuraloperator's RMSE over that of persistence. */
test.for([
  ['grids/ostia_monthly.nc', {}, 0.69],
  ['grids/Tstorm.cdf', {}, 0.995],
  ['pde/burgers_16_y.npy', { axes: ['sample', 'time', 'width'] }, 0.12],
] as const)(
  'on %s it beats persistence, with an error near the peer’s or below',
  async ([name, fields, peer], context) => {
    const data = join(sharedFolder(context), 'data', name)
    const { after } = await resultOf(home.path, 'train', ...settings({ data, ...fields }))
    expect(after.rmse / after.persistence_rmse).toBeLessThan(Math.min(1, 1.1 * peer))
  },
)
