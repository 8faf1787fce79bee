/** The screens of agents, MCP servers and chat, with servers that change, fail and hang. */
import { mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { beforeAll, expect, test } from 'vitest'
import { isActive } from '../../../src-main/contract/run'
import { EXAMPLE_CONFIG } from '../../../src-main/rl/host/mcp-config'
import { approvedConfig, ask, counterServer, episodesOf, modelServer, writeLines } from '../../support/agents'
import { eventually } from '../../support/cli'
import { tinyRecipe } from '../../support/recipes'
import { checkScreen, shows } from '../support/browser'
import { serveForFile } from '../support/served'

const { app, open } = await serveForFile()
const tiny = await tinyRecipe(app.folder)

const ended = (run: string) =>
  eventually(async () => {
    const shown = await app.call('runs.show', { run })
    expect(isActive(shown.status)).toBe(false)
    return shown
  })
const train = async (fields: object) => ended((await app.call('runs.start', { recipe: { ...tiny, ...fields } })).run)

/** A counter server that has been agreed to, with a way to set and clear each file that makes it misbehave. */
async function counter(args: string[] = []) {
  const { server, control } = counterServer(app.folder)
  return {
    mcp_config: await approvedConfig(app, { counter: { ...server, args: [...server.args, ...args] } }),
    tell: (name: string, text = '') => writeFileSync(join(control, name), text),
    mend: (name: string) => rmSync(join(control, name)),
  }
}

/** Opens the wizard with these answers already given. */
async function openWizard(answers: object) {
  const screen = await open('#/new')
  const draft = JSON.stringify({ version: 1, dataset: null, model: null, settings: {}, ...answers })
  await screen.page.evaluate((text) => localStorage.setItem('whetstone.draft', text), draft)
  await screen.page.reload()
  return screen
}

/** A run that answers "Count" by calling peek half the time, and "Write" by calling bump and then peek. */
let warm: string
beforeAll(async () => {
  const offered = (...names: string[]) =>
    names.map((name) => ({ name, description: '', parameters: { type: 'object', properties: {} } }))
  const calling = (name: string, result: string) => [
    { role: 'assistant', content: '', tool_calls: [{ name, arguments: {} }] },
    { role: 'tool', content: result },
  ]
  const chat = (request: string, tools: object[], exchanges: object[], content: string) => ({
    tools,
    messages: [...ask(request).prompt, ...exchanges, { role: 'assistant', content }],
  })
  const data = writeLines(app.folder, [
    chat('Count', offered('peek'), calling('peek', '0'), '0'),
    chat('Count', offered('peek'), [], '0'),
    chat('Write', offered('peek', 'bump'), [...calling('bump', '1'), ...calling('peek', '1')], '1'),
  ])
  warm = (await train({ data, eval_fraction: 0, epochs: 150, batch_size: 3, rank: 16, learning_rate: 0.01 })).run
})

const counting = { answer: '0', calls: [{ name: 'peek' }] }
const countTasks = () =>
  writeLines(
    app.folder,
    [1, 2].map((id) => ask('Count', { ...counting, id })),
  )
const agentRecipe = () => ({
  ...{ method: 'grpo', environment: 'mcp', from: warm, rank: 16, mode: 'sync', eval_fraction: 0, epochs: null },
  ...{ batch_size: 8, group_size: 8, max_new_tokens: 48, max_turns: 3, temperature: 0.5, learning_rate: 1e-6 },
})

test('a pasted configuration survives a reload, and its tools are listed by server as they are now', async () => {
  const { page, button, field, main } = await open('#/new')
  const { server, control } = counterServer(app.folder, { API_KEY: 'swordfish' })
  const stockroom = { command: process.execPath, args: [join(EXAMPLE_CONFIG, '..', 'server.js')] }
  const text = JSON.stringify({ mcpServers: { tally: server, stockroom } })
  await button(/Train an agent/).click()
  await field('MCP configuration').fill(text)
  await eventually(async () => expect((await app.call('mcp.list', {})).unfinished).toBe(text))
  await page.reload()
  expect(await field('MCP configuration').inputValue()).toBe(text)
  await button('Use this configuration').click()
  await button('Agree and start').click()

  const toolsOf = (name: string) => page.getByRole('group', { name: `Tools of ${name}` })
  await shows(toolsOf('stockroom'), /3 of 5 on[^]*find_part/)
  await toolsOf('stockroom').getByRole('button', { name: 'Switch all off' }).click()
  await page.getByRole('switch', { name: 'clear' }).click()
  await shows(main, /tally\s+2 of 3 on[^]*stockroom\s+0 of 5 on/)

  writeFileSync(join(control, 'lean'), '')
  await page.reload()
  await shows(main, /no server offers it any more: clear[^]*tally\s+1 of 2 on[^]*stockroom\s+0 of 5 on/)
  await checkScreen(page, 'agent-servers')
  const stored = await page.evaluate(() => JSON.stringify([{ ...localStorage }, { ...sessionStorage }]))
  expect(stored).toContain('peek')
  expect(stored).not.toMatch(/swordfish|clear/)

  await button('Switch every tool off').click()
  await shows(main, /tally\s+0 of 2 on/)
  await button('Change').click()
  await shows(main, /Servers used before\s+tally, stockroom\s+CONTROL=\S+ API_KEY=… /)
  await checkScreen(page, 'agent-earlier')
  await button(/^tally, stockroom/).click()
  await shows(main, /What will be started or contacted[^]*tally/)
})

test('an agent keeps its start, its tasks and its switches while the wizard is used for something else', async () => {
  const { id } = (await app.call('datasets.add', { path: countTasks() })).dataset
  const agent = { kind: 'mcp', fields: { mcp_config: EXAMPLE_CONFIG, tools: ['take'] } }
  const { page, button } = await openWizard({ step: 'environment', agent, dataset: id, from: warm })
  await button('Change').click()
  await button('Try the example server').click()
  const other = await train({ max_steps: 1 })
  await page.evaluate((run) => (location.hash = `#/runs/${run}`), other.run)
  await button('Continue with preferences').click()
  await button('Back to the agent').click()
  const draft = JSON.parse((await page.evaluate(() => localStorage.getItem('whetstone.draft')))!)
  expect(draft).toMatchObject({ agent, dataset: id, from: warm })
})

test('a server that hangs at its start can be cancelled, and one that fails is quoted', async () => {
  const { mcp_config, tell } = await counter()
  tell('stall')
  const { page, button, main, alert } = await openWizard({
    step: 'environment',
    agent: { kind: 'mcp', fields: { mcp_config } },
  })
  await shows(main, 'Waiting for counter to start')
  await eventually(() => expect(app.context.supervisor.pids('environment')).toHaveLength(1))
  await button('Cancel').click()
  await eventually(() => expect(app.context.supervisor.pids('environment')).toEqual([]))
  tell('refuse')
  await button('Start them again').click()
  await shows(alert, /"counter" could not be started: it exited with code 2\. It printed:\s+No counter is installed/)
  await checkScreen(page, 'agent-no-start')
})

test("written tasks are checked against the server's schemas, which are shown", async () => {
  const fields = { mcp_config: EXAMPLE_CONFIG, tools: ['get_price'] }
  const { page, button, field, main } = await openWizard({ step: 'data', agent: { kind: 'mcp', fields } })
  await button('Write one').click()
  await shows(main, /get_price Gives the price\.\s+code string, required/)
  await field('Request, task 1').fill('What does K100 cost?')
  const faults = {
    '': 'Give it a call or an answer',
    get_prize: 'Did you mean "get_price"?',
    'get_price {"cod": "K100"}': 'has no argument "cod". Did you mean "code"?',
  }
  const calls = field('Calls that meet it, one to a line, task 1')
  for (const [text, fault] of Object.entries(faults)) {
    await calls.fill(text)
    await shows(main, fault)
    expect(await button('Use 1 task').isDisabled()).toBe(true)
  }
  await checkScreen(page, 'agent-task-check')
  await calls.fill('get_price {"code": "K100"}')
  await button('Use 1 task').click()
  await shows(main, 'Check your tasks')
})

test("an author's address is sent nothing until it is agreed to, and drafting names a server's failure", async () => {
  const { mcp_config, tell } = await counter()
  tell('budget', '0')
  let asked = 0
  const author = await modelServer(() => ({ request: `Count ${++asked}`, calls: counting.calls }))
  const agent = { kind: 'mcp', fields: { mcp_config, tools: ['bump', 'peek'] } }
  const { page, button, field, main, alert } = await openWizard({ step: 'data', agent })
  await field('Address').fill(author)
  await button('Draft tasks').click()
  await shows(main, new RegExp(`author\\s+${author}\\s+It is sent your tools' descriptions`))
  await checkScreen(page, 'agent-author')
  expect(asked).toBe(0)
  await button('Agree and draft').click()
  await shows(alert, /"counter" exited with code 3 in a call of peek\. It printed:\s+The counter is jammed/)
})

test("a trial explains its rewards, a judge needs consent, and a server's failure is named", async () => {
  const { mcp_config, tell, mend } = await counter()
  const judge = await modelServer(() => 500)
  const { dataset } = await app.call('datasets.add', {
    path: writeLines(app.folder, [
      ask('Count', { ...counting, answer: '5' }),
      ask('Count', { ...counting, answer: '6' }),
    ]),
  })
  const { page, button, main, alert, status } = await openWizard({
    ...{ step: 'settings', dataset: dataset.id, from: warm },
    agent: { kind: 'mcp', fields: { mcp_config, tools: ['peek'] } },
    settings: { judge, max_new_tokens: '48', max_turns: '3', temperature: '0.5', eval_fraction: '0' },
  })
  await shows(main, new RegExp(`judge\\s+${judge}\\s+It is sent each task's request`))
  await button('Agree').click()
  await button('Agree').waitFor({ state: 'detached' })

  tell('budget', '0')
  await button('Try 8 episodes').click()
  await shows(alert, /"counter" exited with code 3 in a call of peek/)
  mend('budget')
  await button('Try again').click()
  await shows(main, /scored alike[^]*Expected calls: peek \{\}[^]*The reply does not end with the answer "[56]"/)
  await checkScreen(page, 'agent-reasons')

  tell('budget', '0')
  await button('Warm start').click()
  await shows(alert, /"counter" exited with code 3 in a call of peek/)
  mend('budget')
  await button('Dismiss').click()
  await button('Warm start').dblclick()
  await shows(status, 'Finished')
  expect((await app.call('runs.list', {})).runs.filter(({ name }) => name === 'Warm start')).toHaveLength(1)
})

test('a run stops when its server keeps exiting, resumes at that round, and keeps its set-up for later', async () => {
  const { mcp_config, tell, mend } = await counter()
  tell('budget', '6')
  const failed = await train({ ...agentRecipe(), data: countTasks(), mcp_config, tools: ['peek'], max_steps: 6 })
  const lastRound = (await episodesOf(app, failed.run)).filter(({ round }) => round === failed.steps + 1)
  // The episodes that made no call were scored, so the round was not wholly abandoned.
  expect(new Set(lastRound.map(({ reward }) => reward))).toEqual(new Set([null, 0]))
  expect(failed).toMatchObject({ status: 'failed', checkpoint: failed.steps })
  expect(failed.metrics.at(-1)!.reward).toBeGreaterThan(0)

  const { page, button, tab, field, main, alert, status } = await open(`#/runs/${failed.run}`)
  await shows(alert, /round \d that called the server "counter" was abandoned[^]*code 3[^]*The counter is jammed/)
  expect(await main.innerText()).not.toContain('easier tasks')
  await checkScreen(page, 'agent-outage')
  mend('budget')
  await button('Resume').click()
  await shows(status, 'Finished')
  const played = (await episodesOf(app, failed.run)).filter(({ round }) => round > failed.steps)
  expect(played.map(({ status }) => status)).toEqual(Array(8 * (6 - failed.steps)).fill('finished'))

  await tab('Episodes').click()
  await shows(main, 'The expected call peek {} was not made.')
  await button('Save as a dataset').click()
  await button(/As examples/).click()
  await shows(main, 'Check your examples')
  await page.reload()
  await button('Back to the agent').click()
  await page.getByRole('switch', { name: 'peek', checked: true }).waitFor()
  const { settings } = JSON.parse((await page.evaluate(() => localStorage.getItem('whetstone.draft')))!)
  expect(settings).toMatchObject({ max_turns: '3', temperature: '0.5' })
  expect(await field('MCP configuration').count()).toBe(0)
})

test('a chat says that it works on a copy, and shows the calls that were made before Stop', async () => {
  const mcp_folder = join(app.folder, 'notes')
  mkdirSync(mcp_folder)
  const { mcp_config, tell } = await counter([mcp_folder])
  const data = writeLines(app.folder, [ask('Write', { answer: '1' })])
  const short = { batch_size: 2, group_size: 2, max_steps: 1 }
  const { run } = await train({ ...agentRecipe(), ...short, data, mcp_config, mcp_folder, tools: ['peek', 'bump'] })

  const { page, button, field, main } = await open(`#/runs/${run}/chat`)
  await shows(main, `Its calls go to a new copy of ${mcp_folder}`)
  expect(await main.innerText()).not.toContain('really made')
  await button('Options').click()
  await page.getByRole('slider').fill('0')
  tell('hang')
  await field('Message').fill('Write')
  await field('Message').press('Enter')
  await shows(page.locator('article[aria-busy=true]'), /"bump".*\s+1\s+.*"peek"/)
  await button('Stop the reply').click()
  await shows(page.locator('article[aria-busy=false]'), /"bump".*\s+1\s+.*"peek".*\s+No result came[^]*Cut off/)
  await checkScreen(page, 'agent-chat-stopped')
})

test("in a chat beside the original, both models get the run's instructions", async () => {
  const system = 'Your name is Zorblax'
  const { run, model_id } = await train({ system, max_steps: 1 })
  const { page, field } = await open(`#/runs/${run}/chat`)
  const sent: object[] = []
  page.on('websocket', (socket) => socket.on('framesent', ({ payload }) => sent.push(JSON.parse(String(payload)))))
  await page.reload()
  await page.getByRole('switch', { name: 'Compare with the original model' }).click()
  await field('Message').fill('Who are you?')
  await field('Message').press('Enter')
  const messages = [{ role: 'system', content: system }, ...ask('Who are you?').prompt]
  await eventually(() =>
    expect(sent.filter((request) => 'name' in request && request.name === 'chat.reply')).toMatchObject(
      [run, model_id].map((target) => ({ input: { target, messages } })),
    ),
  )
})
