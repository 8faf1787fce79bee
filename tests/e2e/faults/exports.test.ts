import { expect, test } from 'vitest'
import { eventually } from '../../support/cli'
import { tinyRecipe, writePairs } from '../../support/recipes'
import { checkScreen, shows } from '../support/browser'
import { serveAndOpen } from '../support/served'

test("a preference stage's export is measured from the stage's start, as the run's page is", async () => {
  const { app, page, button, figure, main, dialog, errors } = await serveAndOpen('#/runs')
  async function train(changes: object) {
    const { run } = await app.call('runs.start', { recipe: { ...(await tinyRecipe(app.folder)), ...changes } })
    await eventually(async () => expect((await app.call('runs.show', { run })).status).toBe('finished'))
    return run
  }
  const first = await train({ epochs: 3 })
  await train({ model: null, rank: null, from: first, method: 'dpo', data: writePairs(app.folder) })

  await main.getByRole('link', { name: 'pairs' }).first().click()
  await shows(main, /fell from 0\.693/)
  await button('Export').click()
  await shows(dialog, /Exported and checked[^]*The file keeps what the model learnt/)
  await shows(figure('Earlier stage'), '0.693')
  await checkScreen(page, 'export-stage')
  expect(errors).toEqual([])
})
