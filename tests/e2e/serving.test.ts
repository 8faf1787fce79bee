/** The switch that serves a run through OpenAI's API. */
import OpenAI from 'openai'
import { expect, test } from 'vitest'
import { eventually } from '../support/cli'
import { tinyRecipe } from '../support/recipes'
import { checkScreen, shows } from './support/browser'
import { serveAndOpen } from './support/served'

test('a run is served at the address and with the key that its page shows, until it is switched off', async () => {
  const { app, page, button, tab, main, status, errors } = await serveAndOpen('#/runs')
  const { run } = await app.call('runs.start', { recipe: await tinyRecipe(app.folder) })
  await main.getByRole('link', { name: 'sums' }).click()
  await shows(status, 'Finished')
  await tab('Use').click()
  const toggle = page.getByRole('switch', { name: 'Serve this run' })
  await toggle.click()
  await button('Show the key').waitFor()

  await page.reload()
  await button('Show the key').scrollIntoViewIfNeeded()
  expect(await toggle.isChecked()).toBe(true)
  expect(await main.innerText()).not.toContain('sk-whetstone')
  await checkScreen(page, 'run-serve')
  await button('Show the key').click()
  const [baseURL, model, apiKey] = await page.locator('.serve-facts code').allInnerTexts()
  expect(baseURL).toBe((await app.call('api.show', {})).server!.url)
  const client = new OpenAI({ baseURL, apiKey, maxRetries: 0 })
  const messages = [{ role: 'user' as const, content: 'What is 2 and 1?' }]
  expect((await client.chat.completions.create({ model: model!, messages, max_tokens: 2 })).model).toBe(run)

  await button('Replace the key').click()
  await button('Replace').click()
  await eventually(async () => expect(await main.innerText()).not.toContain(apiKey))
  await toggle.click()
  await button('Hide the key').waitFor({ state: 'detached' })
  await expect(client.models.list()).rejects.toBeInstanceOf(OpenAI.APIConnectionError)
  expect(errors).toEqual([])
})
