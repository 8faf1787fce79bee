/** Managing runs in the app: renaming, repeating, overlaying, reloading, very long runs, and the settings screen. */
import { readFileSync } from 'node:fs'
import { expect, test, vi } from 'vitest'
import { lettersRecipe } from '../support/agents'
import { eventually } from '../support/cli'
import { fillRun } from '../support/long-run'
import { endless, tinyRecipe } from '../support/recipes'
import { checkScreen, seriousFaults, shows } from './support/browser'
import { serveAndOpen } from './support/served'

vi.mock('@napi-rs/keyring', () => ({}))

test('a run is renamed, repeated with one change, overlaid on its repeat, and saved as a recipe', async () => {
  const { app, page, button, link, tab, field, heading, main, status, errors } = await serveAndOpen('#/runs')
  await app.call('runs.start', {
    recipe: { ...(await tinyRecipe(app.folder)), epochs: 5, checkpoint_every: 5, system: 'Be brief.' },
  })
  await main.getByRole('link', { name: 'sums' }).click()
  await shows(status, 'Finished')
  await button('Rename this run').click()
  await field('Name').fill('Fast <i>rate</i>')
  await checkScreen(page, 'run-rename')
  await field('Name').press('Enter')
  await heading('Fast <i>rate</i>').waitFor()

  await button('Repeat with changes').click()
  expect(await field('Learning rate').inputValue()).toBe('0.005')
  await field('Learning rate').fill('0.002')
  await checkScreen(page, 'run-repeat')
  await button('Start training').click()
  await shows(status, 'Finished')
  await tab('Details').click()
  await button('Save as a recipe').click()
  const [download] = await Promise.all([page.waitForEvent('download'), link('Download').click()])
  expect(readFileSync(await download.path(), 'utf8')).toContain('learning_rate: 0.002\n')
  await checkScreen(page, 'run-recipe')

  await link('Runs').click()
  for (const index of [0, 1]) await field('Choose Fast <i>rate</i>').nth(index).check()
  await checkScreen(page, 'runs-chosen')
  await button('Overlay 2 runs').click()
  await page.getByRole('img', { name: 'Held-out loss of 2 runs' }).waitFor()
  expect(await page.getByRole('rowheader').allInnerTexts()).toEqual(['Learning rate', 'Held-out score', 'Time'])
  await checkScreen(page, 'overlay')

  vi.stubEnv('HF_TOKEN', '')
  await link('Settings').click()
  await field('Token').fill('hf_example')
  await checkScreen(page, 'settings')
  await button('Keep it').click()
  await shows(main, 'only you can read')
  await button('Delete earlier checkpoints').click()
  await button('Delete').click()
  await eventually(async () =>
    expect((await app.call('runs.list', {})).runs.map(({ checkpoints }) => checkpoints)).toEqual([[20], [20]]),
  )
  expect(errors).toEqual([])
})

test('the accessibility check that runs on every screen reports a button with no name', async () => {
  const { page, heading } = await serveAndOpen('#/runs')
  await heading('Runs').evaluate((title) => title.after(document.createElement('button')))
  expect(await seriousFaults(page, {})).toEqual([expect.stringContaining('button-name')])
})

test('a reloaded page picks a live run up again', async () => {
  const { app, page, figure, main, status } = await serveAndOpen('#/runs')
  await app.call('runs.start', { recipe: { ...(await tinyRecipe(app.folder)), ...endless } })
  await main.getByRole('link', { name: 'sums' }).click()
  await shows(status, 'Training')
  await page.reload()
  const steps = async () => Number((await figure('Steps').innerText()).replaceAll(',', ''))
  const seen = await steps()
  await eventually(async () => expect(await steps()).toBeGreaterThan(seen + 5))
})

test('a run of 100,000 steps and 50,000 episodes sends the page only what it shows', async () => {
  const { app, page, tab, main, errors } = await serveAndOpen('#/runs')
  const { run } = await app.call('runs.create', {
    recipe: { ...(await tinyRecipe(app.folder)), ...lettersRecipe(app.folder) },
  })
  fillRun(app, run, { steps: 100_000, episodes: 50_000 })
  await shows(main, '100,000 of 100,000')
  let received = 0
  page.on('websocket', (socket) => socket.on('framereceived', ({ payload }) => (received += payload.length)))
  await page.reload()
  const began = performance.now()
  await main.getByRole('link', { name: 'rows' }).click()
  await page.getByRole('img', { name: 'Reward over 100,000 steps' }).waitFor()
  const charted = performance.now()
  await tab('Episodes').click()
  await page.getByRole('article').first().waitFor()
  console.log(
    `Charts in ${Math.round(charted - began)} ms, and episodes in ${Math.round(performance.now() - charted)} ms more.`,
  )
  expect([received > 100_000, received < 1_000_000, errors]).toEqual([true, true, []])
})
