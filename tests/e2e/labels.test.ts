/**
 * From a sheet of labels to the labels of new rows, with no typing. WHETSTONE_JOURNEY_MODEL, WHETSTONE_JOURNEY_SHEET and
 * WHETSTONE_JOURNEY_ROWS name a GGUF file and two CSV files to use in place of the tiny model and the small sheets.
 */
import { readFileSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { parse } from 'csv-parse/sync'
import { expect, onTestFinished, test, vi } from 'vitest'
import { percent } from '../../src-main/contract/score-text'
import { tinyModel } from '../support/models'
import { checkScreen, dropFiles, shows } from './support/browser'
import { layoutFaults } from './support/layout'
import { serveAndOpen } from './support/served'

const {
  WHETSTONE_JOURNEY_MODEL: ownModel,
  WHETSTONE_JOURNEY_SHEET: ownSheet,
  WHETSTONE_JOURNEY_ROWS: ownRows,
} = process.env
/** A real model needs many minutes. Without one, the usual limits hold. */
const timeout = ownModel ? 3_600_000 : undefined

const topics = { billing: 'my bill', delivery: 'the parcel', '<b>login</b>': 'a password' }

/** Sixty tickets. Every third is about nothing in particular, so that some held-out rows must come out wrong. */
function writeTickets(folder: string): string {
  const rows = Object.entries(topics).flatMap(([team, topic], offset) =>
    Array.from(
      { length: 20 },
      (_, index) => `<i>${3 * index + offset}</i> Help with ${index % 3 ? topic : 'this'},${team}`,
    ),
  )
  writeFileSync(join(folder, 'tickets.csv'), ['Ticket,Team', ...rows, ''].join('\n'))
  return join(folder, 'tickets.csv')
}

function writeNewRows(folder: string): string {
  const rows = Object.values(topics).map((topic, index) => `00${index},Where is ${topic}?`)
  writeFileSync(join(folder, 'new.csv'), ['Id,Ticket', ...rows, ''].join('\n'))
  return join(folder, 'new.csv')
}

const readSheet = (path: string) => parse<Record<string, string>>(readFileSync(path), { columns: true, bom: true })

test('a sheet of labels is trained on, read, corrected and put to use with no typing', { timeout }, async () => {
  if (ownModel) vi.stubEnv('WHETSTONE_THREADS', undefined)
  onTestFinished(() => void vi.unstubAllEnvs())
  const { app, page, button, link, heading, tab, main, status, errors } = await serveAndOpen()
  const sheet = resolve(ownSheet ?? writeTickets(app.folder))
  const newRows = resolve(ownRows ?? writeNewRows(app.folder))

  await button('Choose a file…').waitFor()
  await dropFiles(page, sheet)
  await button('Continue').click()
  await heading('Which model should learn it?').waitFor()
  await dropFiles(page, resolve(ownModel ?? (await tinyModel())))
  await page.getByRole('radio', { checked: true }).waitFor()
  await button('Continue').click()
  await button('Start training').click()
  await status.filter({ hasText: /Finished|Failed/ }).waitFor({ timeout })

  const { run } = (await app.call('runs.list', {})).runs[0]!
  const results = (await app.call('results.show', { run })).results!
  const sentence = await shows(main.locator('.sentence'), `It gets ${percent(results.after.metrics.accuracy!)} of`)
  if (ownModel) console.log([sentence, ...results.notes].join('\n'))
  await shows(main, /After training[^]*Before training[^]*A good prompt instead[^]*Always the commonest answer/)
  await checkScreen(page, 'results')
  await page.getByRole('slider').press('Home')
  await shows(main, `keeps every row, and ${percent(results.after.metrics.accuracy!)} of them are right`)
  await checkScreen(page, 'results-threshold')

  const { answer, reply, rows } = results.confusions[0]!
  const wrongRows = main.getByRole('listitem', { name: /^Row \d/ })
  await button(/taken for/)
    .first()
    .click()
  await shows(main.locator('.wrong-rows [role=status]'), new RegExp(`\\b${rows} rows?$`))
  expect(await wrongRows.first().getByRole('combobox').inputValue()).toBe(answer)
  const corrected = main.getByRole('listitem', {
    name: (await wrongRows.first().getAttribute('aria-label'))!,
    exact: true,
  })
  const text = await corrected.locator('.user-text').first().innerText()
  await corrected.getByRole('button', { name: 'Use this' }).click()
  await shows(main, /1 correction[^]*flatters the next score/)
  await checkScreen(page, 'results-corrected')
  expect(await main.locator('b, i').count()).toBe(0)

  await page.reload()
  await button(/taken for/)
    .first()
    .click()
  expect(await corrected.getByRole('combobox').inputValue()).toBe(reply)
  await button('Save the corrected data').click()
  await shows(main, '1 correction, saved as')
  const [before, after] = [sheet, (await app.call('datasets.list', {})).datasets[0]!.path].map(readSheet)
  const changed = after!.filter((row, index) => JSON.stringify(row) !== JSON.stringify(before![index]))
  expect([after!.length, changed.map(Object.values)]).toEqual([before!.length, [expect.arrayContaining([text, reply])]])
  await page.setViewportSize({ width: 420, height: 700 })
  expect(await layoutFaults(page)).toEqual([])
  await page.setViewportSize({ width: 1240, height: 840 })

  await dropFiles(page, newRows)
  await link('Download').waitFor({ timeout })
  const [download] = await Promise.all([page.waitForEvent('download'), link('Download').click()])
  await checkScreen(page, 'results-predicted')
  const labelled = readSheet(await download.path())
  expect(labelled).toMatchObject(readSheet(newRows))
  expect(labelled.filter(({ prediction }) => !results.labels.includes(prediction!))).toEqual([])

  await tab('Results').click()
  await button('Train again on it').click()
  await page.waitForURL((url) => !url.hash.includes(run))
  const again = (await app.call('runs.list', {})).runs.find((other) => other.run !== run)!
  expect(readSheet(again.recipe.data)).toEqual(after)
  await app.call('runs.pause', { run: again.run })
  expect(errors).toEqual([])
})
