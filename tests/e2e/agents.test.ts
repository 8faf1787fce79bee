import { expect, test } from 'vitest'
import { counterServer, lettersRecipe } from '../support/agents'
import { tinyModel } from '../support/models'
import { tinyRecipe } from '../support/recipes'
import { checkScreen, shows } from './support/browser'
import { serveAndOpen } from './support/served'

test('a pasted MCP configuration is approved, given tasks, tried, warm-started, trained and chatted with', async () => {
  const { app, page, button, link, tab, field, figure, main, alert, status, errors } = await serveAndOpen('#/new')
  await app.call('models.add', { source: await tinyModel() })
  await button(/Train an agent/).click()
  await field('MCP configuration').fill('{"mcpServers": {}}')
  await button('Use this configuration').click()
  await shows(alert, 'has no server')
  await checkScreen(page, 'agent-paste')
  await field('MCP configuration').fill(JSON.stringify({ mcpServers: { counter: counterServer(app.folder).server } }))
  await button('Use this configuration').click()
  await shows(main, /server\.js[^]*Nothing has been started yet/)
  expect([app.context.supervisor.pids('environment'), await button('Continue').isDisabled()]).toEqual([[], true])
  await checkScreen(page, 'agent-consent')
  await button('Agree and start').click()

  const tool = (name: string) => page.getByRole('switch', { name })
  await page.getByRole('switch', { name: 'peek', checked: true }).waitFor()
  expect(await tool('bump').isChecked()).toBe(false)
  await tool('bump').click()
  await shows(main, 'What they change is not undone')
  await checkScreen(page, 'agent-tools')
  await tool('bump').click()
  await button('Continue').click()

  await button('Write one').click()
  await field('Request, task 1').fill('<b>Count</b>')
  await field('Calls that meet it, one to a line, task 1').fill('peek {')
  expect(await button('Use 1 task').isDisabled()).toBe(true)
  await field('Calls that meet it, one to a line, task 1').fill('peek')
  await field('Answer, task 1').fill('0')
  await checkScreen(page, 'agent-tasks')
  await button('Use 1 task').click()
  await shows(main, /1 task[^]*<b>Count<\/b>[^]*Calls\s+peek \{\}/)
  await button('Continue').click()
  await page.getByRole('radio').click()
  await button('Continue').click()

  for (const fold of await page.locator('summary').all()) await fold.click()
  await field('Batch size').fill('12')
  await shows(alert, 'does not hold whole groups of 8')
  const typed = { 'Batch size': '8', 'Longest reply': '8', 'Most turns': '2', 'Step limit': '3', Threads: '1' }
  for (const [label, text] of Object.entries(typed)) await field(label).fill(text)
  await shows(figure('Steps'), /^3$/)
  await button('Try 8 episodes').click()
  await shows(main, 'Every episode scored alike')
  expect(await page.getByRole('article').count()).toBe(8)
  await checkScreen(page, 'agent-trial')
  await button('Warm start').click()
  await shows(status, 'Finished')
  await checkScreen(page, 'agent-warm')
  await link('Continue with the agent').click()
  await shows(main, /The run Warm start will go on to learn/)
  await button('Start training').click()

  await shows(main, 'most groups were tied')
  await shows(status, 'Finished')
  for (const name of ['Reward', 'Tied groups', 'Invalid actions', 'Staleness'])
    await page.getByRole('img', { name: `${name} over 3 steps` }).waitFor()
  await checkScreen(page, 'agent-run')
  await tab('Chat').click()
  expect(await page.getByRole('switch', { name: 'Use its tools' }).isChecked()).toBe(true)
  await field('Message').fill('Count')
  await field('Message').press('Enter')
  await page.locator('article[aria-busy=false]').waitFor()
  expect([await alert.count(), errors]).toEqual([0, []])

  await link('New fine-tune').click()
  await button('Start over').click()
  await shows(main, /What should the model learn[^]*Train an agent/)
})

test("a group's episodes are browsed side by side, and the good ones become a dataset", async () => {
  const { app, page, button, tab, field, main, status, errors } = await serveAndOpen('#/runs')
  const { run } = await app.call('runs.start', {
    recipe: { ...(await tinyRecipe(app.folder)), ...lettersRecipe(app.folder) },
  })
  await main.getByRole('link', { name: 'rows' }).click()
  await shows(status, 'Finished')
  await tab('Episodes').click()
  await shows(main, '1 to 5 of 8 groups')
  await button('Older').click()
  await shows(main, '6 to 8 of 8 groups')
  await page.getByRole('radio').last().click()

  const { groups } = await app.call('episodes.groups', { run, held_out: false, skip: 7, count: 1 })
  const rewards = groups[0]!.rewards.toSorted((one, other) => other! - one!).map((reward) => reward!.toFixed(2))
  await shows(page.locator('article .status'), rewards.join('\n'))
  expect(await page.getByRole('article').first().getByRole('listitem').count()).toBe(2)
  await checkScreen(page, 'agent-episodes')
  await field('Which episodes').selectOption('Held-out')
  await shows(main, /of 4 groups[^]*Step 4/)

  await button('Save as a dataset').click()
  await button(/As preferences/).click()
  await shows(main, /Episodes of rows[^]*pairs[^]*Better/)
  expect(errors).toEqual([])
})
