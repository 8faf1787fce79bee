/** The screens of forecasters and of overlaid runs. */
import { existsSync, readdirSync, renameSync } from 'node:fs'
import { join } from 'node:path'
import type { Page } from 'playwright-core'
import { expect, test } from 'vitest'
import { eventually } from '../../support/cli'
import { readGrid, smallModel, wave, writeSea } from '../../support/grids'
import { checkScreen, dropFiles, shows } from '../support/browser'
import { serveForFile } from '../support/served'

const { app, open } = await serveForFile()
const data = writeSea(app.folder)

async function train(name: string, recipe: object): Promise<string> {
  const { run } = await app.call('runs.start', { name, recipe: { threads: 1, ...recipe } })
  await eventually(async () => expect((await app.call('runs.show', { run })).status).toBe('finished'))
  return run
}
const parent = await train('Parent', { ...smallModel, data, max_steps: 10 })
const child = await train('Child', { from: parent, rollout_steps: 4, max_steps: 3, dates: [null, null] })

async function choose(page: Page, path: string): Promise<void> {
  const field = page.getByLabel('Path', { exact: true })
  await eventually(async () => expect(await field.inputValue()).not.toBe(''))
  await field.fill(path)
  await field.press('Enter')
  await field.waitFor({ state: 'detached' })
}

test('an overlay charts only like scores together, with readable values and live runs', async () => {
  const changes = { region: [-4.999992370605469, 36, 0, 330], dates: [null, '2001-02-05'] }
  const narrow = await train('Narrow', { ...smallModel, data, max_steps: 1, ...changes })
  const { page, main, errors } = await open(`#/overlay/${parent},${child},${narrow}`)
  const row = (title: string) =>
    page
      .getByRole('row')
      .filter({ has: page.getByRole('rowheader', { name: title, exact: true }) })
      .getByRole('cell')
      .allInnerTexts()
  const charts = () => page.locator('section [role=img]').evaluateAll((all) => all.map((chart) => chart.ariaLabel))
  await shows(main, 'measure different things')
  expect([await row('Region'), await row('Dates')]).toEqual([
    ['–', '–', '−5 to 36, 0 to 330'],
    ['–', '–', 'Up to 2001-02-05'],
  ])
  expect(await main.innerText()).not.toContain(parent)
  await checkScreen(page, 'overlay-forecasters')

  await app.call('runs.remove', { run: narrow })
  const expected = [
    'Held-out RMSE by lead time, in K of 2 runs',
    ...['Training', 'Held-out'].flatMap((from) =>
      ['1 step', '4 steps'].map((ahead) => `${from} loss, ${ahead} ahead of 1 run`),
    ),
  ]
  await eventually(async () => expect(await charts()).toEqual(expected))
  await page.reload()
  expect(await shows(main, /has been deleted[^]*4 steps ahead/)).not.toMatch(/Narrow|Dates/)
  expect(await row('Held-out score, 4 steps ahead')).toEqual(['–', expect.stringMatching(/^0\.\d+$/)])
  expect(errors).toEqual([])
})

test('the forecast dialog takes a start date, and agrees with its download after the tab is left', async () => {
  const newer = writeSea(app.folder, 'newer.nc', (time, y, x) => (time === 49 ? NaN : wave(time, y, x)), 50)
  const { page, button, tab, link, field, dialog, alert, errors } = await open(`#/runs/${parent}`)
  await tab('Forecast').click()
  await button('Make a forecast').click()
  await button('File…').click()
  await choose(page, newer)
  await button('Write the forecast').click()
  expect(await shows(alert, /2001-02-19 is wholly missing[^]*such as 2001-02-18/)).not.toContain('--')
  await checkScreen(page, 'forecast-blank')
  await field('Start date').fill('2001-02-18')
  await field('Steps ahead').fill('2')
  await button('Write the forecast').click()
  await link('Download').waitFor()

  await button('Close').click()
  await tab('Details').click()
  await tab('Forecast').click()
  await button('Make a forecast').click()
  await shows(dialog, /newer\.nc[^]*from 2001-02-19 to 2001-02-20/)
  expect([await field('Start date').inputValue(), await field('Steps ahead').inputValue()]).toEqual(['2001-02-18', '2'])
  const [download] = await Promise.all([page.waitForEvent('download'), link('Download').click()])
  await download.saveAs(join(app.folder, 'download.nc'))
  expect((await readGrid(join(app.folder, 'download.nc'))).times).toEqual(['2001-02-19', '2001-02-20'])
  await field('Steps ahead').fill('3')
  expect([await link('Download').count(), errors]).toEqual([0, []])
})

test('the value under the pointer is whole on the gain map of a square grid, at 1,280 pixels', async () => {
  const square = await train('Square', { ...smallModel, data, max_steps: 1, region: [0, 60, 120, 270] })
  const { page, tab } = await open(`#/runs/${square}`)
  await page.setViewportSize({ width: 1280, height: 840 })
  await tab('Forecast').click()
  const map = page.getByRole('img', { name: /^Gain over persistence/ })
  await map.hover()
  const reading = page
    .getByRole('figure')
    .filter({ has: map })
    .getByText(/°N, .*: .*\d K$/)
  const [box, figure] = [(await reading.boundingBox())!, (await map.boundingBox())!]
  expect(box.x + box.width).toBeLessThanOrEqual(figure.x + figure.width + 1)
  expect(await reading.evaluate((text) => text.scrollWidth <= text.clientWidth)).toBe(true)
  await checkScreen(page, 'forecast-gain')
})

test('a region is read as the map writes it, and Continue waits for one that is unreadable or empty', async () => {
  const { page, button, field, heading, main, alert, errors } = await open('#/new')
  const type = async (edges: Record<string, string>) => {
    for (const [label, text] of Object.entries(edges)) await field(label).fill(text)
  }
  await button('Choose a file…').waitFor()
  await dropFiles(page, data)
  await type({ South: '30°E' })
  await button('Continue').click()
  await shows(alert, 'Enter a latitude')
  expect(await button('Continue').isDisabled()).toBe(true)
  await checkScreen(page, 'grid-unread')

  await type({ South: '47°30′N', East: '60 E' })
  await button('Continue').click()
  await shows(alert, 'is empty')
  expect(await button('Continue').isDisabled()).toBe(true)
  await button('Use all of it').click()
  await shows(main, '6 × 12 cells')

  await type({ South: '30°S', North: 'N24', West: '60°W', East: '−30' })
  await button('Continue').click()
  await heading('Ready to train').waitFor()
  await page.reload()
  await button('Back').click()
  await shows(main, '3 × 2 cells')
  const edges = await Promise.all(['South', 'North', 'West', 'East'].map((label) => field(label).inputValue()))
  expect(edges).toEqual(['-30', '24', '-60', '-30'])

  const uploaded = () => readdirSync(app.home.datasets).filter((name) => name.startsWith('grid-'))
  expect(uploaded()).toHaveLength(1)
  await button('Change data').click()
  await eventually(() => expect(uploaded()).toEqual([]))
  expect([existsSync(data), errors]).toEqual([true, []])
})

test('Details and Repeat show only what applies, and a moved file is chosen again', async () => {
  const { page, button, tab, field, heading, figure, main, status, errors } = await open(`#/runs/${child}`)
  await tab('Details').click()
  expect(await shows(main, 'Step limit')).not.toContain('Passes')
  await button('Repeat with changes').click()
  expect([await field('Step limit').inputValue(), await field('Passes').inputValue()]).toEqual(['3', ''])
  expect(await field('Width').count()).toBe(0)

  const moved = join(app.folder, 'moved.nc')
  renameSync(data, moved)
  await page.reload()
  expect(await shows(main, '“sea.nc” has been moved or deleted')).not.toContain('whetstone ')
  await button('Choose a file…').click()
  await choose(page, moved)
  await button('Start training').click()
  await shows(status, 'Finished')
  const [latest] = (await app.call('runs.list', {})).runs
  expect(latest).toMatchObject({
    steps: 3,
    warnings: [],
    recipe: { data: moved, from: expect.stringContaining(parent) },
  })

  await page.evaluate((run) => (location.hash = `#/runs/${run}`), parent)
  await heading('Parent').waitFor()
  await button('Fine-tune further ahead').click()
  await button('Choose a file…').click()
  await choose(page, moved)
  await shows(figure('Steps'), /^\d+$/)
  expect(errors).toEqual([])
})
