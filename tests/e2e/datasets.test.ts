import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { tinyModel } from '../support/models'
import { dropFiles, checkScreen, shows } from './support/browser'
import { serveAndOpen } from './support/served'

const HTML = '<img src=x onerror=alert(1)>'

test('a ticket export is grouped, cleaned, explored token by token, and trained with one system prompt', async () => {
  const { app, page, button, link, field, figure, main, status, errors } = await serveAndOpen('#/new')
  await app.call('models.add', { source: await tinyModel() })
  const tickets = Array.from(
    { length: 30 },
    (_, id) =>
      `${id},Kunde,${HTML} ${id % 28}\n${id},Team,"Write to desk@example.com${' soon'.repeat(id % 28)}.\n\nBest regards\nThe desk"\n`,
  )
  writeFileSync(join(app.folder, 'tickets.csv'), `Fall,Wer,Nachricht\n${tickets.join('')}99,Kunde,=1+1\n`)
  await button('Choose a file…').waitFor()
  await checkScreen(page, 'data-sources')
  await dropFiles(page, join(app.folder, 'tickets.csv'))
  await field('Each row holds').selectOption('message')
  for (const [label, column] of Object.entries({ Conversation: 'Fall', Speaker: 'Wer', Message: 'Nachricht' }))
    await field(label).selectOption({ label: column })
  expect(await button('Use these columns').isDisabled()).toBe(true)
  await field('Team').check()
  await checkScreen(page, 'data-threads')
  await button('Use these columns').click()

  await shows(main, /30 examples[^]*2 duplicates[^]*<img src=x/)
  await page.getByText('Cleaning', { exact: true }).click()
  await field('Cut quoted mail and signatures').check()
  await field('Hide email addresses').check()
  await shows(page.getByLabel('After').first(), /^Write to \[email\]\.$/)
  await checkScreen(page, 'data-cleaning')

  await link('Explore').click()
  await shows(figure('Duplicates'), /^2$/)
  await page.getByRole('img', { name: /^Lengths from/ }).waitFor()
  await field('As the model sees them').check()
  await shows(page.locator('mark').first(), /^Write to \[email\]\.<\|im_end\|>$/)
  await checkScreen(page, 'data-page')
  await button('Later rows').click()
  await shows(main, 'Row 52 ·')
  expect(await page.locator('main img').count()).toBe(0)
  await button('Save them as CSV').click()
  const [download] = await Promise.all([page.waitForEvent('download'), link('Download').click()])
  expect(readFileSync(await download.path(), 'utf8')).toMatch(/61,"It has no reply.*,152\r/)

  await link('Back to the wizard').click()
  await button('Continue').click()
  await page.getByRole('radio').click()
  await button('Continue').click()
  await field('Instructions').fill('You are the desk.')
  await checkScreen(page, 'data-settings')
  await page.getByText('Scoring and checkpoints').click()
  await field('Metrics').selectOption('None')
  await button('Start training').click()
  await shows(status, 'Finished')
  const [run] = (await app.call('runs.list', {})).runs
  expect(run).toMatchObject({
    recipe: { system: 'You are the desk.', clean: ['quotes', 'emails'], assistant: ['Team'] },
    data: { dropped: 1 },
  })
  expect(errors).toEqual([])
})

test("a workbook's sheet is asked for, and several dropped files are one dataset", async () => {
  const { app, page, button, heading, main, errors } = await serveAndOpen('#/new')
  await button('Choose a file…').waitFor()
  await dropFiles(page, join(import.meta.dirname, '../fixtures/tables/two-sheets.xlsx'))
  await heading('Which sheet has the examples?').waitFor()
  await checkScreen(page, 'data-sheets')
  await button('Test').click()
  await shows(main, /two-sheets.xlsx\n1 example/)

  const paths = ['a.csv', 'b.csv'].map((name) => join(app.folder, name))
  for (const path of paths) writeFileSync(path, 'prompt,answer\nq,a\n')
  await dropFiles(page, ...paths)
  await shows(main, /a.csv and 1 more\n2 examples/)
  expect(errors).toEqual([])
})

test('a held-out file stays with its data, and does not follow other data', async () => {
  const { app, page, button, field, main } = await serveAndOpen('#/new')
  await app.call('models.add', { source: await tinyModel() })
  async function heldOutAfterDropping(name, answer) {
    writeFileSync(join(app.folder, name), `prompt,answer\nq,${answer}\n`)
    await dropFiles(page, join(app.folder, name))
    await shows(main, `${name}\n1 example`)
    await button('Continue').click()
    await page.getByRole('radio').click()
    await button('Continue').click()
    await page.getByText('Scoring and checkpoints').click()
    return field('Held-out sheet')
  }
  await button('Choose a file…').waitFor()
  await (await heldOutAfterDropping('first.csv', 'a')).fill('Test')
  expect(await (await heldOutAfterDropping('renamed.csv', 'a')).inputValue()).toBe('Test')
  expect(await (await heldOutAfterDropping('other.csv', 'b')).inputValue()).toBe('')
})
