import { readFileSync } from 'node:fs'
import { expect, onTestFinished, test, vi } from 'vitest'
import { StandInHub } from '../support/hub'
import { tinyRecipe } from '../support/recipes'
import { checkScreen, shows } from './support/browser'
import { serveAndOpen } from './support/served'

test('a run is judged blind by keyboard, and the choices become preference pairs', async () => {
  const { app, page, button, link, field, figure, main, errors } = await serveAndOpen('#/runs')
  const { run } = await app.call('runs.start', { recipe: { ...(await tinyRecipe(app.folder)), epochs: 20 } })
  await main.getByRole('link', { name: 'sums' }).click()
  await main.getByRole('link', { name: 'Compare' }).click()
  await field('With instructions').fill('Be brief.')
  await field('Message').fill('What is 3 and 1?')
  await field('Message').press('Enter')
  await shows(main, /Replies to 1 prompt[^]*Original model[^]*With instructions[^]*sums\s+It is/)
  await checkScreen(page, 'compare')

  await page.getByRole('textbox', { name: 'With instructions' }).fill('')
  await button('Ask the held-out prompts').click()
  await button('Judge blind').click()
  const chooseTuned = async (round: number, wins: boolean) => {
    expect(await shows(main, `${round} of 4`)).not.toMatch(/Original model|sums/)
    const isLeft = /Reply A\s+It is/.test(await main.innerText())
    await page.keyboard.press(isLeft === wins ? 'ArrowLeft' : 'ArrowRight')
  }
  await chooseTuned(1, false)
  await checkScreen(page, 'compare-judging')
  await page.keyboard.press('Backspace')
  for (const round of [1, 2, 3]) await chooseTuned(round, true)
  await page.keyboard.press('ArrowDown')
  await shows(figure('Won, tied, lost'), '3, 1, 0')
  await shows(figure('95% interval'), '40% to 99%')
  await button('Save my choices as preference pairs').click()
  await shows(main, 'a dataset of 3 pairs')
  await checkScreen(page, 'compare-verdict')

  const [dataset] = (await app.call('datasets.list', {})).datasets
  const rows = readFileSync(dataset!.path, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
  const { prompts } = await app.call('comparisons.prompts', { run })
  expect(rows).toMatchObject(
    prompts.slice(0, 3).map((prompt) => ({ prompt, chosen: [{ content: expect.stringMatching(/^It is/) }] })),
  )

  await using hub = await StandInHub.start()
  vi.stubEnv('HF_ENDPOINT', hub.url)
  onTestFinished(() => void vi.unstubAllEnvs())
  hub.searchable = [{ id: 'a/mamba-3b', gguf: { architecture: 'mamba', total: 2.8e9 } }]
  await link('Models').click()
  await field('Words to search for').fill('mamba')
  await button('Search').click()
  await shows(main, /Fits this computer[^]*Cannot be trained\. Its architecture is "mamba"[^]*instead/)
  await button(/instead/).scrollIntoViewIfNeeded()
  await checkScreen(page, 'models-search')
  expect(errors).toEqual([])
})
