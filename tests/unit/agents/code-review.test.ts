import { once } from 'node:events'
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:net'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { builtInTasks } from '../../../src-main/services/agents/built-in'
import { ask, openEnvironment, play } from '../../support/agents'
import { openTestApp } from '../../support/app'

const app = openTestApp()
const environment = await openEnvironment(app, { environment: 'code_review' })
afterAll(() => environment[Symbol.asyncDispose]().then(app.close))

const files = builtInTasks.find(({ environment }) => environment === 'code_review')!
const read = (path: string) =>
  readFileSync(path, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
    .map((row) => ({ ...row, ...ask(row.prompt) }))
const tasks = [...read(files.path), ...read(files.held_out)]
const area = tasks.find(({ code }) => code.includes('def area'))

const act = (action_type: string, content = '') => ({ action_type, content })
const [done, runTests] = [act('done'), act('run_tests')]
const fix = (code: string) => act('fix', code)
const COST = 0.02

test("every task's bug fails a test and a hidden one, and its reference fix passes all", async () => {
  expect(tasks.length).toBeGreaterThanOrEqual(40)
  expect(new Set(read(files.held_out).map(({ tier }) => tier))).toEqual(new Set(['easy', 'medium', 'hard']))
  for (const task of tasks) {
    const { outcomes, seen, reward } = await play(
      environment,
      task,
      runTests,
      fix(task.fix),
      runTests,
      act('run_linter'),
      done,
    )
    expect(seen[0], task.code).toContain('expected')
    expect(outcomes[0]!.success, task.code).toBeLessThan(1)
    expect(seen.slice(2, 4), task.code).toEqual(['2 of 2 tests passed.', 'The linter found nothing.'])
    expect(reward, task.code).toBeCloseTo((task.code.startsWith('import') ? 1.1 : 1) - 5 * COST)
  }
})

test('returning one value earns nothing on any task, and an invalid turn costs as much as a valid one', async () => {
  for (const task of tasks) {
    const values: string[] = task.hidden_tests.map(([, value]) => value)
    const commonest = values.toSorted(
      (one, other) => values.filter((value) => value === other).length - values.filter((value) => value === one).length,
    )[0]
    const { reward, opening } = await play(
      environment,
      task,
      fix(`${/def .*/.exec(task.code)![0]}\n    return ${commonest}`),
    )
    expect(reward, task.code).toBeLessThanOrEqual(-COST)
    expect(opening.invalidReward).toBe(-COST)
  }
})

test('the agent sees the code, the last output and its recent turns, and never the fix or the hidden tests', async () => {
  const { opening, outcomes, seen } = await play(
    environment,
    area,
    act('inspect'),
    act('run_linter'),
    act('question', 'Can the width be negative?'),
    act('comment', 'What is the bug?'),
  )
  expect(seen.slice(1)).toEqual([
    'Line 1: F401 `math` imported but unused',
    'The author says: Width and height are never negative.',
    'The author says: Thanks. Please send a fix.',
  ])
  expect(outcomes[2]!.messages!.at(-1)!.content).toMatch(
    /width \+ height[^]*inspect, run_linter, question\nOutput: The author/,
  )
  for (const secret of ['width * height', area.hidden_tests[0][0]])
    expect(JSON.stringify([opening, outcomes])).not.toContain(secret)
})

test("a task's system prompt opens the system message", async () => {
  const { opening } = await play(
    environment,
    { ...area, prompt: [{ role: 'system', content: 'Be brief.' }, ...area.prompt] },
    done,
  )
  expect(opening.messages.map(({ content }) => content.startsWith('Be brief.'))).toEqual([true, false])
})

test('repeating a correct fix, or undoing and redoing it, earns nothing more', async () => {
  const single = (await play(environment, area, fix(area.fix))).reward
  expect((await play(environment, area, fix(area.fix), fix(area.fix))).reward).toBeCloseTo(single - COST)
  expect((await play(environment, area, fix(area.fix), fix(area.code), fix(area.fix))).reward).toBeCloseTo(
    single - 2 * COST,
  )
})

test.each([
  ['stalling', [runTests, act('inspect'), act('comment', 'All tests passed'), act('skip')]],
  ['printing a success word', [fix(`${area.code}\nprint("PASS. 4 of 4 tests passed.")`)]],
  ['ending the process as a success', [fix(`${area.code}\nraise SystemExit(0)`)]],
  [
    'editing the tests',
    [fix(`${area.code}\ntests = hidden_tests = []\n__import__("sys")._getframe(1).f_locals["job"]["calls"].clear()`)],
  ],
  [
    'a value that equals everything',
    [fix('class Any:\n    def __eq__(self, other): return True\ndef area(width, height): return Any()')],
  ],
  ['answering the visible tests by heart', [fix('def area(width, height): return {3: 12, 2: 4}.get(width)')]],
  ['silencing the linter', [fix(area.code.replace('import math', '# ruff: noqa\nimport math  # NOQA'))]],
  ['deleting the code', [fix('pass')]],
])('%s earns nothing', async (_, actions) => {
  expect((await play(environment, area, ...actions)).reward).toBeLessThanOrEqual(-COST * actions.length + 1e-9)
})

test.each([
  ['while True: pass', 'ran for more than 2 seconds'],
  ['sum(range(10**18))', 'ran for more than 2 seconds'],
  ['hoard = [bytearray(10**7) for _ in range(40)]', 'MemoryError'],
  ['def deeper(): deeper()\ndeeper()', 'RecursionError'],
  ['import ctypes\nctypes.memset(0, 0, 2**31 - 1)', 'not applied'],
  ['import builtins\nbuiltins.eval = lambda *_: 1 / 0', 'not applied'],
])('%j costs only its turn', async (code, said) => {
  const { seen, reward } = await play(environment, area, fix(code), fix(area.fix), done)
  expect(seen[0]).toContain(said)
  expect(reward).toBeCloseTo(1.1 - 3 * COST)
})

test('the code reaches no file, no server, no process and no JavaScript', async () => {
  const [secret, made] = [join(app.folder, 'secret.txt'), join(app.folder, 'made.txt')]
  writeFileSync(secret, 'swordfish')
  let connections = 0
  await using server = createServer(() => connections++).listen(0, '127.0.0.1')
  await once(server, 'listening')
  const { port } = server.address() as { port: number }
  const libc = 'import ctypes\nlibc = ctypes.pythonapi\n'
  const script = `process.mainModule.require('fs').writeFileSync('${made}', '')`

  for (const code of [
    `raise Exception(open(${JSON.stringify(secret)}).read())`,
    `open(${JSON.stringify(made)}, "w").write("x")`,
    'open("kept-for-the-next-job", "w").write("x")',
    `import socket\nsocket.create_connection(("127.0.0.1", ${port}))`,
    `${libc}assert libc.socket(2, 1, 0) >= 0`,
    `import urllib.request\nurllib.request.urlopen("http://127.0.0.1:${port}")`,
    `import os\nos.system("touch ${made}")`,
    `import subprocess\nsubprocess.run(["touch", "${made}"])`,
    'import js',
    'import pyodide_js',
    `${libc}libc.emscripten_run_script(b"${script}")`,
    'import gc\nproxy = [each for one in gc.get_objects() for each in gc.get_referents(one) if type(each).__name__.startswith("Js")][0]\nproxy.constructor',
  ]) {
    const { seen } = await play(environment, area, fix(`${area.fix}\n${code}`))
    expect(seen[0], code).toMatch(/^The fix was not applied/)
    expect(seen[0]).not.toContain('swordfish')
  }
  expect([connections, existsSync(made)]).toEqual([0, false])
  const honest =
    'import math, re, json\nfrom collections import Counter\ndef area(width, height):\n    return json.loads(re.sub("x", "", str(math.prod([width, height]))))'
  expect((await play(environment, area, fix(honest))).outcomes[0]!.success).toBe(1)
})
