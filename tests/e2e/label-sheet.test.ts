import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { checkScreen, dropFiles, shows } from './support/browser'
import { serveAndOpen } from './support/served'

test('a sheet with two columns of labels is asked about, and then shown with the rows of each label', async () => {
  const { app, page, button, field, main, errors } = await serveAndOpen('#/new')
  const teamOf = (row: number) => (row === 0 ? '<b>Recht</b>' : ['Karten', 'Karten', 'Zahlung'][row % 3])
  const rows = Array.from({ length: 31 }, (_, row) => `Wo bleibt Paket ${row}?,${teamOf(row)},${row % 2}\n`)
  writeFileSync(join(app.folder, 'mail.csv'), `Betreff,Abteilung,Eilig\n${rows.join('')}`)
  await button('Choose a file…').waitFor()
  await dropFiles(page, join(app.folder, 'mail.csv'))

  await shows(main, 'Which column should the model learn to give for "Betreff"')
  expect(await button('Continue').isDisabled()).toBe(true)
  await page.getByRole('button', { name: /^"Abteilung", with values/ }).click()
  await shows(main, /3 labels in the column "Abteilung"[^]*1 label of 3 has fewer than 5 rows/)
  await shows(page.getByLabel('Rows of each label'), /Karten\s*20 rows\s*Zahlung\s*10 rows\s*<b>Recht<\/b>\s*1 row/)
  await checkScreen(page, 'data-labels')
  await button('Columns').click()
  await shows(field('Answer').locator('option:checked'), 'Abteilung')
  expect(errors).toEqual([])
})
