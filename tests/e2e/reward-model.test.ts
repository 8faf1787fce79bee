import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { tinyRecipe, writePairs } from '../support/recipes'
import { checkScreen, dropFiles, shows } from './support/browser'
import { serveAndOpen } from './support/served'

test('a reward model is trained from a run, is shown beside the longer reply, and scores a file', async () => {
  const { app, page, button, link, field, figure, main, status, errors } = await serveAndOpen('#/runs')
  await app.call('runs.start', { recipe: await tinyRecipe(app.folder) })
  await main.getByRole('link', { name: 'sums' }).click()
  await link('Train a reward model from it').click()
  await dropFiles(page, writePairs(app.folder))
  await button('Continue').click()

  await shows(figure('Method'), 'Reward model')
  for (const fold of await page.locator('summary').all()) await fold.click()
  expect([await field('Sample replies').count(), await field('Beta').count()]).toEqual([0, 0])
  for (const [label, text] of Object.entries({ Passes: '6', Threads: '1' })) await field(label).fill(text)
  await button('Start training').click()

  await shows(status, 'Finished')
  await shows(main, /It ranks 100% of 2 held-out pairs rightly[^]*After training\s+100%[^]*The longer reply wins/)
  await checkScreen(page, 'run-reward-model')
  expect(await page.getByRole('tab').allTextContents()).toEqual(['Training', 'Use', 'Checkpoints', 'Details'])
  expect(await main.getByRole('link', { name: 'Compare' }).count()).toBe(0)

  await link('Score a file').click()
  const replies = join(app.folder, 'replies.csv')
  writeFileSync(replies, 'prompt,first try\nWhat is 3 and 1?,It is 4.\nWhat is 3 and 1?,Who knows\n')
  await dropFiles(page, replies)
  await page.getByRole('group', { name: 'The column that holds the replies' }).getByText('first try').click()
  const text = await shows(main, /Scored 2 rows[^]*and scored “first try”/)
  const [better, worse] = [/It is 4\.\s+(\S+)/, /Who knows\s+(\S+)/].map((row) =>
    Number(row.exec(text)![1]!.replace('−', '-')),
  )
  expect(better).toBeGreaterThan(worse!)
  await checkScreen(page, 'run-reward-scores')
  expect(errors).toEqual([])
})
