/** How a failing MCP server is described, and how its outage is told from an agent's own failures. */
import { tmpdir } from 'node:os'
import { expect, test } from 'vitest'
import { Connection } from '../../../src-main/environments/mcp/connection'
import { lastLines } from '../../../src-main/environments/mcp/local-server'
import { environmentFailure, isDown, isDownInScoring, seemsDown } from '../../../src-main/rl/host/outages'

const node = (script: string) => ({ args: ['-e', script] })

test.each([
  [{ cwd: '/no/such/folder' }, /: its folder \/no\/such\/folder does not exist\.$/],
  [{ command: 'no-such-command' }, /: the command "no-such-command" was not found\.$/],
  [node('throw new Error("No " + "ledger")'), /: it exited with code 1\. It printed:\n(.*\n)?Error: No ledger$/],
  [node('console.log("Usage: notes FOLDER"); process.exitCode = 2'), /code 2\. It printed:\nUsage: notes FOLDER$/],
  [{ ...node('console.error("Bad key", process.env.KEY)'), env: { KEY: 'swordfish' } }, /It printed:\nBad key …$/],
])('a server that cannot start is named, with the cause: %o', async (fields, cause) => {
  const notes = { command: process.execPath, args: [], env: {}, cwd: tmpdir(), ...fields }
  const opening = Connection.open({ notes }, 30)
  await expect(opening).rejects.toThrow('The MCP server "notes" could not be started')
  await expect(opening).rejects.toThrow(cause)
})

test("a program's last lines leave out colours, quoted source and all but the end of a long log", () => {
  const traceback = [
    '  File "s.py", line 9',
    '    raise_error(path)',
    '    ^^^^^^^^^^^',
    '\x1b[31mKeyError: 1\x1b[0m',
    '',
  ]
  expect(lastLines([...'abcdefg', ...traceback].join('\r\n'))).toEqual([
    ...'defg',
    'File "s.py", line 9',
    'KeyError: 1',
  ])
})

const tools = [
  { server: 'notes', name: 'read' },
  { server: 'mail', name: 'send' },
] as never
const turn = (name: string | null, observation: string | null = null) => ({
  observation,
  said: name ? { tool_calls: [{ function: { name, arguments: {} } }] } : {},
})
const ended = (reward: number, ...called: string[]) => ({
  reward,
  turns: [...called.map((name) => turn(name, 'ok')), turn(null)],
})
const lostIn = (name: string | null) => ({ reward: null, failure: 'It died.', turns: [turn(name)] })

test.each([
  ['every episode is abandoned', [lostIn(null), lostIn('read')], true, true],
  ['only those that made no call are scored', [lostIn('read'), ended(0), ended(1)], true, true],
  ['one of two servers is dead', [lostIn('send'), ended(1, 'read')], true, true],
  ['the judge is dead, and wrong answers never reach it', [lostIn(null), ended(0, 'read')], false, true],
  ['a server fails once', [lostIn('read'), ended(0, 'read')], false, false],
  ['the judge fails once', [lostIn(null), ended(1, 'read')], false, false],
  ['the agent fails every task', [ended(0), ended(0, 'read')], false, false],
  ['nothing was played', [], false, false],
])('an outage is recognised: %s', (_, episodes, down, suspected) => {
  expect([isDown(episodes as never, tools), seemsDown(episodes as never, tools)]).toEqual([down, suspected])
})

test('one slow task does not stop a scoring, and a dead server does', () => {
  const lost = (count: number) => Array(count).fill(lostIn('read'))
  const verdicts = [[...lost(1), ended(1)], [...lost(3), ended(1)], lost(1)].map((all) =>
    isDownInScoring(all as never, tools),
  )
  expect(verdicts).toEqual([false, true, true])
})

test("an outage's error names the server that did not answer", () => {
  expect(environmentFailure([lostIn('send'), ended(1, 'read')] as never, tools, 'of round 3').message).toBe(
    'Every episode of round 3 that called the server "mail" was abandoned. It died.',
  )
})
