import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, expect, onTestFinished, test } from 'vitest'
import { installedPath } from '../../../src-main/formats/installation'
import { EXAMPLE_CONFIG } from '../../../src-main/rl/host/mcp-config'
import {
  agree,
  approvedConfig,
  ask,
  counterServer,
  modelServer,
  openEnvironment,
  play,
  TEST_SERVER,
  writeConfig,
} from '../../support/agents'
import { openTestApp } from '../../support/app'
import { runCli } from '../../support/cli'
import { tinyModel } from '../../support/models'

const app = openTestApp()
afterAll(() => app.close())

const call = (name: string, values = {}) => ({ name, arguments: values })
const [peek, bump] = [call('peek'), call('bump')]
const task = ask('Count', { answer: '1' })
const open = async (server: object, fields = {}) =>
  openEnvironment(app, { environment: 'mcp', mcp_config: await approvedConfig(app, { server }), ...fields })
const example = { environment: 'mcp', mcp_config: EXAMPLE_CONFIG }
const stockroom = (name: string) => installedPath('resources/agents/stockroom', `${name}.jsonl`)
const rowsOf = (path: string) =>
  readFileSync(path, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))

test('nothing starts until its command has been agreed to, and a changed command is asked about again', async () => {
  const started = join(app.folder, 'started')
  const server = (note: string) => ({
    command: process.execPath,
    args: ['-e', `fs.writeFileSync(${JSON.stringify(started)}, '${note}')`],
    env: { API_KEY: 'swordfish' },
  })
  const path = writeConfig(app.folder, { marker: server('one') })
  const { status, last } = await runCli(app.home.root, ['agent', 'tools', path, '--json'])
  expect([status, last.error.code]).toEqual([2, 'not_approved'])
  expect(last.error.message).toMatch(/API_KEY=… .*writeFileSync/)

  const { servers: shown } = await app.call('mcp.review', { path })
  writeFileSync(path, JSON.stringify({ mcpServers: { marker: server('two') } }))
  expect(await app.call('mcp.review', { path, approve: shown })).toMatchObject({ approved: false })
  expect(existsSync(started)).toBe(false)
  expect((await runCli(app.home.root, ['agent', 'tools', path, '--yes', '--json'])).last.error).toMatchObject({
    code: 'bad_environment',
  })
  expect(readFileSync(started, 'utf8')).toBe('two')
})

test.each([
  ['{"mcpServers": ', 'not valid JSON'],
  ['{"mcpServers": {"a": {"command": "x", "disabled": true}}}', 'has no server'],
  ['{"mcpServers": {"a": {"command": "x", "args": "y"}}}', 'needs a "command"'],
  ['{"mcpServers": {"a": {"url": "file:///x"}}}', 'needs a "command"'],
  ['['.repeat(1000), 'nested'],
  [' '.repeat(300_000), '256 kB'],
])('a bad configuration is refused: %#', async (text, message) => {
  await expect(app.call('mcp.save', { text })).rejects.toThrow(message)
})

test('only read-only tools start switched on, and one that is off cannot be called', async () => {
  await using environment = await open(counterServer(app.folder).server)
  const { opening, seen } = await play(environment, task, bump, peek)
  expect(opening.tools!.map((tool) => tool.function.name)).toEqual(['peek'])
  expect(seen).toEqual(['Error: There is no tool bump.', '0'])
  await expect(open(counterServer(app.folder).server, { tools: ['bmup'] })).rejects.toMatchObject({
    hint: 'Did you mean "bump"?',
  })
})

test.each([
  [{ mcp_reset: 'clear' }, 0],
  [{}, 1],
])('each episode starts afresh: %o', async (fields, warnings) => {
  await using environment = await open(counterServer(app.folder).server, { tools: ['bump'], ...fields })
  expect(environment.traits.parallel).toBe(1)
  expect(environment.traits.warnings).toHaveLength(warnings)
  for (let episode = 0; episode < 3; episode++)
    expect((await play(environment, task, bump, bump)).seen).toEqual(['1', '2'])
})

test('streamable HTTP works, with its headers and a reset call', async () => {
  const server = spawn(process.execPath, [TEST_SERVER, '--http'])
  onTestFinished(() => void server.kill('SIGKILL'))
  const url = `http://127.0.0.1:${Number(await once(server.stdout, 'data'))}/mcp`
  await expect(open({ url })).rejects.toMatchObject({ code: 'bad_environment' })
  await using environment = await open({ url, headers: { 'x-key': 'open' } }, { tools: ['bump'], mcp_reset: 'clear' })
  for (let episode = 0; episode < 2; episode++)
    expect(await play(environment, task, bump, 'It is 1')).toMatchObject({ reward: 1, seen: ['1', undefined] })
})

test("the filesystem server of MCP's makers works on a copy for each episode, and the original stays", async () => {
  const folder = join(app.folder, 'notes')
  mkdirSync(folder)
  writeFileSync(join(folder, 'a.txt'), 'old')
  const server = {
    command: process.execPath,
    args: [installedPath('node_modules/@modelcontextprotocol/server-filesystem/dist/index.js'), 'notes'],
  }
  const fields = { mcp_folder: folder, tools: ['read_text_file', 'write_file', 'list_allowed_directories'] }
  await using environment = await open(server, fields)
  const path = join(folder, 'a.txt')
  const [read, write] = [call('read_text_file', { path }), call('write_file', { path, content: 'new' })]
  const writing = ask('Write new', { check: { ...read, result: 'new' } })

  const [wrote, idled] = await Promise.all([
    play(environment, writing, write, read, 'Done'),
    play(environment, writing, read, call('list_allowed_directories'), 'Done'),
  ])
  expect([wrote.reward, wrote.seen[1], idled.reward, idled.seen[0]]).toEqual([1, 'new', 0, 'old'])
  expect(idled.seen[1]).toContain(folder)
  expect((await play(environment, writing, read)).seen).toEqual(['old'])
  expect([readdirSync(folder), readFileSync(path, 'utf8')]).toEqual([['a.txt'], 'old'])
  await expect(open(server, { ...fields, mcp_folder: app.home.logs })).rejects.toThrow('would not keep to the copy')
  await expect(open({ ...server, args: [...server.args, '.'] }, fields)).rejects.toThrow('would not keep to the copy')
  symlinkSync(folder, join(app.folder, 'link'), 'junction')
  await using linked = await open({ ...server, args: [server.args[0], 'link', app.home.logs] }, fields)
  expect(linked.traits).toMatchObject({ parallel: 1, warnings: [expect.stringContaining(app.home.logs)] })
  expect([(await play(linked, writing, write, 'Done')).reward, readFileSync(path, 'utf8')]).toEqual([1, 'old'])
})

test('a task is scored by its answer, its calls and its check, and all that it names must hold', async () => {
  await using environment = await open(counterServer(app.folder).server, {
    tools: ['peek', 'bump'],
    mcp_reset: 'clear',
  })
  const reward = async (columns: object, ...actions) => (await play(environment, ask('?', columns), ...actions)).reward
  const calls = [bump, peek]
  expect([
    await reward({ calls }, peek, bump, peek, 'ok'),
    await reward({ Calls: JSON.stringify(calls) }, bump, peek, 'ok'),
  ]).toEqual([1, 1])
  expect([await reward({ calls }, peek, bump, 'ok'), await reward({ calls }, bump, bump, peek, 'ok')]).toEqual([0, 0])
  expect([await reward({ calls, answer: '1' }, bump, peek, '1 or 2'), await reward({ calls: [] }, peek, 'ok')]).toEqual(
    [0, 0],
  )
  const check = { ...peek, result: 2 }
  expect([await reward({ check }, bump, bump, 'ok'), await reward({ check }, bump, '2')]).toEqual([1, 0])

  const unfit = await environment.check([
    task,
    ask('?'),
    ask('?', { calls: [call('clear')] }),
    ask('?', { calls: 'peek' }),
    ask('?', { check: peek }),
    ask('?', { check: { name: 'clear', result: '0' } }),
  ])
  expect(unfit.map(({ row }) => row)).toEqual([2, 3, 4, 5, 6])
})

test('a judge is agreed to first, decides where a task names nothing, and its failure is never a reward of 0', async () => {
  const judge = await modelServer(({ model, messages }) => {
    const { reply, calls } = JSON.parse(messages[1].content)
    if (reply === 'refuse') return 401
    return reply === 'waffle'
      ? { maybe: 1 }
      : { success: model === 'wise' && messages[0].content.includes('Is polite') && reply === calls[0].result }
  })
  const { server } = counterServer(app.folder)
  await expect(open(server, { judge })).rejects.toMatchObject({
    code: 'not_approved',
    message: expect.stringContaining(`${judge} (the judge, which is sent each task's request`),
  })
  await agree(app, { path: EXAMPLE_CONFIG, judge })
  await expect(open(server, { judge: `${judge}/other` })).rejects.toMatchObject({ code: 'not_approved' })
  await using environment = await open(server, { judge, judge_model: 'wise' })
  const judged = (reply: string) => play(environment, ask('?', { criteria: 'Is polite' }), peek, reply)
  expect([(await judged('0')).reward, (await judged('5')).reward]).toEqual([1, 0])
  await expect(judged('refuse')).rejects.toThrow('status 401')
  await expect(judged('waffle')).rejects.toThrow('no verdict')
})

test('a local model can be the judge', async () => {
  await using environment = await open(counterServer(app.folder).server, { judge: await tinyModel() })
  expect([0, 1]).toContain((await play(environment, ask('?'), 'Hi')).reward)
  expect(environment.pids).toHaveLength(2)
})

test("a server's error is shown to the agent, and does not abandon its episode", async () => {
  const { server, control } = counterServer(app.folder)
  await using environment = await open(server)
  writeFileSync(join(control, 'throw'), '')
  expect((await play(environment, task, peek, peek)).seen).toEqual([
    expect.stringMatching(/^Error: .*No such item/),
    '0',
  ])
})

test('a hung tool fails its own call, and the next episode has a working server', async () => {
  const { server, control } = counterServer(app.folder)
  await using environment = await open(server, { tool_seconds: 1 })
  writeFileSync(join(control, 'hang'), '')
  await expect(play(environment, task, peek)).rejects.toThrow('The tool peek did not answer within 1 s.')
  expect((await play(environment, task, peek)).seen).toEqual(['0'])
})

test('drafted tasks are tried on the real tools, and an answer that no result holds is not kept', async () => {
  const [first] = rowsOf(stockroom('stockroom'))
  const drafts = [
    { request: 'Made up', calls: [call('get_stock', { code: 'nothing' })] },
    { request: 'Switched off', calls: [call('restock')] },
    { request: 'True', calls: first.calls },
    { request: 'False', calls: first.calls },
  ]
  const author = await modelServer(({ messages }) => {
    const { request, results } = JSON.parse(messages[1].content)
    return request ? { answer: request === 'True' ? results.at(-1) : '12345' } : drafts.shift()!
  })
  await agree(app, { path: EXAMPLE_CONFIG, judge: author })
  await expect(app.call('tasks.draft', { recipe: example, author, count: 2 })).rejects.toThrow(`${author} (the author`)
  expect(drafts).toHaveLength(4)
  await agree(app, { path: EXAMPLE_CONFIG, author })
  expect(await app.call('tasks.draft', { recipe: example, author, count: 2 })).toEqual({
    tasks: [ask('True', { calls: first.calls, answer: first.answer }), ask('False', { calls: first.calls })],
    discarded: 2,
  })
})

test('the example tasks are all solved by their calls, no held-out part is trained on, and the warm start is current', async () => {
  const [trained, held, worked] = ['stockroom', 'stockroom-held-out', 'stockroom-worked'].map((name) =>
    rowsOf(stockroom(name)),
  )
  const values = (rows) => rows.flatMap(({ calls }) => calls.flatMap((made) => Object.values(made.arguments)))
  expect(values(held).filter((value) => values([...trained!, ...worked!]).includes(value))).toEqual([])
  expect([held!.length, held!.filter(({ calls }) => calls.length === 2).length]).toEqual([100, 50])

  const demonstrate = (name: string) =>
    app.call('episodes.demonstrate', { recipe: { ...example, data: stockroom(name), eval_fraction: 0 }, count: 1000 })
  expect([(await demonstrate('stockroom')).rows, (await demonstrate('stockroom-held-out')).rows]).toEqual([
    trained!.length,
    100,
  ])
  expect(rowsOf((await demonstrate('stockroom-worked')).path)).toEqual(rowsOf(stockroom('warm-start')))
})
