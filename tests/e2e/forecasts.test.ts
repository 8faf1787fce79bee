import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { eventually } from '../support/cli'
import { gridFixture, writeSea } from '../support/grids'
import { dropFiles, checkScreen, shows } from './support/browser'
import { serveAndOpen } from './support/served'

test('a dropped grid is mapped, narrowed, trained on, compared with the truth, forecast from and fine-tuned', async () => {
  const { app, page, button, link, heading, field, figure, main, alert, dialog, status, errors } =
    await serveAndOpen('#/new')
  const map = (name: string) => page.getByRole('img', { name: new RegExp(`^${name}, from`) })
  const pixels = (name: string) =>
    map(name).evaluate((canvas: HTMLCanvasElement) => [
      ...canvas.getContext('2d')!.getImageData(0, 0, canvas.width, canvas.height).data,
    ])
  await button('Choose a file…').waitFor()
  await dropFiles(page, writeSea(app.folder))
  await shows(main, /40 frames · 6 × 12 cells[^]*0°N to 60°N[^]*1 day apart/)
  await map('sst').waitFor()
  const first = await pixels('sst')
  // The island is in the north-west corner, and its pixels are transparent so that the grey background shows.
  expect([first[3], first.at(-1)]).toEqual([0, 255])
  await field('Time').fill('3')
  await shows(main, '2001-01-04')
  await eventually(async () => expect(await pixels('sst')).not.toEqual(first))

  await field('First').fill('2005')
  await field('First').press('Enter')
  await shows(alert, 'No frame lies within the dates')
  expect(await button('Continue').isDisabled()).toBe(true)
  await button('Use all of it').click()
  await field('South').fill('10')
  await field('South').press('Enter')
  await shows(main, '5 × 12 cells')
  await checkScreen(page, 'grid-data')
  await button('Continue').click()

  await page.getByText('Model', { exact: true }).click()
  for (const [label, text] of Object.entries({ 'Step limit': '80', 'Learning rate': '0.01', Width: '8', Modes: '4' }))
    await field(label).fill(text)
  await shows(figure('Steps'), /^80$/)
  await checkScreen(page, 'grid-settings')
  await button('Start training').click()
  await shows(status, 'Finished')
  await shows(main, 'It beats persistence and climatology at every lead')
  await checkScreen(page, 'grid-run')

  await link('See its forecasts').click()
  for (const name of ['Truth', 'Forecast', 'Error', 'Gain over persistence']) await map(name).waitFor()
  await page.getByRole('img', { name: 'RMSE of sst by lead time' }).waitFor()
  await button('Play the maps').click()
  await shows(main, /[2-6] days ahead/)
  await button('Pause the maps').click()
  await checkScreen(page, 'grid-forecast')

  await button('Make a forecast').click()
  await button('Write the forecast').click()
  await shows(dialog, 'from 2001-02-10 to 2001-02-17')
  await checkScreen(page, 'grid-written')
  const [download] = await Promise.all([page.waitForEvent('download'), link('Download').click()])
  expect(readFileSync(await download.path(), 'latin1').slice(0, 3)).toBe('CDF')
  await button('Close').click()
  await button('Export').click()
  await shows(dialog, /safetensors[^]*Persistence[^]*whetstone forecast/)
  await checkScreen(page, 'grid-export')
  await button('Close').click()

  await button('Fine-tune further ahead').click()
  await heading('Ready to train').waitFor()
  expect([await field('Rollout steps').inputValue(), await field('Width').count()]).toEqual(['4', 0])
  await field('Step limit').fill('3')
  await button('Start training').click()
  await shows(status, 'Finished')
  const [latest] = (await app.call('runs.list', {})).runs
  expect(latest!.recipe).toMatchObject({
    rollout_steps: 4,
    width: 8,
    region: [10, 60, 0, 330],
    from: expect.any(String),
  })
  expect(errors).toEqual([])
})

test('the axes of a bare array are asked for', async () => {
  const { page, button, main, errors } = await serveAndOpen('#/new')
  await button('Choose a file…').waitFor()
  await dropFiles(page, gridFixture('f4.npy'))
  await shows(main, 'What is each axis?')
  expect(await button('Continue').isDisabled()).toBe(true)
  await page.getByRole('combobox', { name: 'Axis 2, of length 2' }).selectOption('time')
  await shows(main, 'No two axes can be the same')
  await page.getByRole('combobox', { name: 'Axis 1, of length 5' }).selectOption('sample')
  await checkScreen(page, 'grid-axes')
  await button('Use these axes').click()
  await shows(main, '5 samples of 2 frames · 3 × 4 cells')
  expect(errors).toEqual([])
})
