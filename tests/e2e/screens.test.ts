/** What journey.test.ts does not cover: keyboard use, column mapping, settings, lists, and escaping of users' text. */
import { existsSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import type { Locator, Page } from 'playwright-core'
import { expect, test } from 'vitest'
import { eventually } from '../support/cli'
import { tinyModel } from '../support/models'
import { endless, tinyRecipe } from '../support/recipes'
import { dropFiles, checkScreen, shows } from './support/browser'
import { serveAndOpen } from './support/served'

/** Tabs to a control, which fails if the keyboard cannot reach it, and presses a key there. */
async function pressOn(page: Page, control: Locator, key = 'Enter'): Promise<void> {
  await eventually(async () => expect(await control.isEnabled()).toBe(true))
  for (let presses = 0; !(await control.evaluate((element) => element === document.activeElement)); presses++) {
    expect(presses, `Tab never reaches ${control}`).toBeLessThan(60)
    await page.keyboard.press('Tab')
  }
  await page.keyboard.press(key)
}

test('the sample is trained on, chatted with and exported by keyboard alone', async () => {
  const { app, page, button, field, tab, main, status, dialog, errors } = await serveAndOpen()
  await app.call('models.add', { source: await tinyModel() })
  await pressOn(page, button(/Workshop advice/))
  await shows(main, /150 examples[^]*Bench note/)
  await checkScreen(page, 'wizard-preview')
  await pressOn(page, button('Continue'))
  await pressOn(page, page.getByRole('radio'), 'Space')
  await pressOn(page, button('Continue'))
  await pressOn(page, page.locator('summary', { hasText: 'Scoring and checkpoints' }))
  await pressOn(page, field('Metrics'), 'n')
  await pressOn(page, page.locator('summary', { hasText: 'Expert settings' }))
  await pressOn(page, field('Step limit'), '3')
  await pressOn(page, field('Threads'), '1')
  await pressOn(page, button('Start training'))
  await shows(status, 'Finished')

  await pressOn(page, tab('Training'), 'ArrowRight')
  await pressOn(page, button('How do I fix a wobbly table?'))
  await page.locator('article[aria-busy=false]').waitFor()
  await pressOn(page, button('Export'))
  await shows(dialog, 'Exported and checked')
  await page.keyboard.press('Escape')
  await eventually(async () => expect(await page.locator(':focus').innerText()).toBe('Export'))
  expect(errors).toEqual([])
})

test('unknown columns are asked about, bad rows are listed, and markup in a file stays text', async () => {
  const { app, page, button, field, main, errors } = await serveAndOpen()
  const markup = '<img src=x onerror=alert(1)><b>bold</b>'
  const path = join(app.folder, 'tickets.csv')
  writeFileSync(path, `id,customer wrote,we said\n1,${markup},00000\n2,Is anyone there?,\n3,Where is it?,On its way.\n`)
  await button('Choose a file…').waitFor()
  await page.locator('input[type=file]:not([webkitdirectory])').setInputFiles(path)
  expect([await field('Prompt').inputValue(), await field('Answer').inputValue()]).toEqual(['2', '3'])
  await field('Answer').selectOption('customer wrote')
  await shows(main, 'chosen twice')
  expect(await button('Use these columns').isDisabled()).toBe(true)
  await field('Answer').selectOption('we said')
  await checkScreen(page, 'wizard-columns')
  await button('Use these columns').click()

  const shown = await shows(main, /2 examples[^]*1 row is left out[^]*Row 3/)
  expect(shown).toContain(markup)
  expect(shown).toContain('00000')
  await checkScreen(page, 'wizard-rejected')
  expect([await main.locator('img, b').count(), errors]).toEqual([0, []])
})

test('a setting out of range says what it takes, and the draft outlives a reload', async () => {
  const { app, page, button, field, figure, main } = await serveAndOpen()
  const { model, data } = await tinyRecipe(app.folder)
  await app.call('models.add', { source: model })
  await button('Choose a file…').waitFor()
  await dropFiles(page, data)
  await button('Continue').click()
  await page.getByRole('radio').check()
  await button('Continue').click()
  await field('Passes').fill('0')
  await field('Learning rate').fill('0,001')
  await shows(main, /Enter a whole number from 1 to 1000\.[^]*above 0 and up to 1, or auto, with no comma/)
  expect(await button('Start training').isDisabled()).toBe(true)
  await checkScreen(page, 'wizard-invalid')

  await page.reload()
  expect(await field('Learning rate').inputValue()).toBe('0,001')
  await button('Reset to defaults').click()
  // 18 training rows in batches of 8, twice over.
  await shows(figure('Steps'), /^6$/)
})

test('runs are listed as they happen, wait their turn, and can be deleted, as can their model', async () => {
  const { app, page, button, link, tab, main, dialog, status, errors } = await serveAndOpen('#/runs')
  await shows(main, 'No runs yet')
  await checkScreen(page, 'runs-empty')
  const recipe = await tinyRecipe(app.folder)
  const first = await app.call('runs.start', { recipe: { ...recipe, ...endless } })
  const second = await app.call('runs.start', { recipe })
  await shows(main, /Waiting[^]*Training/)
  await checkScreen(page, 'runs')
  await main.getByRole('row', { name: 'Waiting' }).getByRole('link').click()
  await shows(main, 'Waiting for its turn')
  await checkScreen(page, 'run-queued')
  await app.call('runs.stop', { run: first.run })
  await shows(status, 'Finished')
  await checkScreen(page, 'run-finished')
  await tab('Results').click()
  await shows(main, /no scores for its task[^]*measure only its loss/)

  await button('Delete this run').click()
  await checkScreen(page, 'run-delete')
  await dialog.getByRole('button', { name: 'Delete' }).click()
  await eventually(async () => expect(await main.getByRole('row').count()).toBe(2))
  expect((await app.call('runs.list', {})).runs.map(({ run }) => run)).toEqual([first.run])
  await page.goBack()
  await shows(main, 'This run is not here')
  expect(page.url()).toContain(second.run)

  await app.call('runs.remove', { run: first.run })
  await link('Models').click()
  await button(/^Remove /).waitFor()
  await checkScreen(page, 'models')
  await button(/^Remove /).click()
  await shows(dialog, 'Your own file stays')
  await button('Remove').click()
  await shows(main, 'No models yet')
  expect([existsSync(recipe.model), errors]).toEqual([true, []])
})

test('the "This computer" report opens in the smallest window, and no screen scrolls sideways there', async () => {
  const { app, page, button, link, main, dialog } = await serveAndOpen()
  await page.setViewportSize({ width: 720, height: 540 })
  await app.call('models.add', { source: await tinyModel() })
  const screens = { 'New fine-tune': 'Workshop advice', Models: 'Or download one', Runs: 'No runs yet' }
  for (const [name, text] of Object.entries(screens)) {
    await link(name).first().click()
    await shows(main, text)
    await checkScreen(page, `small-${name.split(' ')[0]!.toLowerCase()}`)
    expect(await main.evaluate((element) => element.scrollWidth - element.clientWidth)).toBe(0)
  }
  await button('This computer').click()
  await shows(dialog, app.home.root)
  await checkScreen(page, 'computer')
})
