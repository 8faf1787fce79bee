/** No command or call writes over an input or a file of the home, by whatever name it is reached. */
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import {
  cpSync,
  existsSync,
  linkSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs'
import { basename, dirname, join } from 'node:path'
import type { Command } from 'commander'
import { afterAll, afterEach, describe, expect, test, vi } from 'vitest'
import type { z } from 'zod'
import { openApp } from '../../src-main/api/app'
import { type Calls, calls } from '../../src-main/contract/channels'
import { ExportFormat } from '../../src-main/contract/export'
import { installedPath } from '../../src-main/formats/installation'
import { Output } from '../../src-main/hosts/cli/output'
import { buildProgram } from '../../src-main/hosts/cli/program'
import { Session } from '../../src-main/hosts/cli/session'
import { runFiles } from '../../src-main/runtime/run-files'
import { writeOutput } from '../../src-main/services/output/write'
import { ask } from '../support/agents'
import { temporaryFolder } from '../support/app'
import { writeSums } from '../support/recipes'
import { copyStoredHome, storedRun } from '../support/stored-home'

const folder = temporaryFolder()
const app = openApp({ home: copyStoredHome(folder.path) })
afterAll(() => app.close().then(() => folder[Symbol.dispose]()))
afterEach(() => void vi.unstubAllEnvs())

const { home } = app
const [run, agent, forecaster] = ['sft', 'grpo', 'forecast'].map(storedRun) as [string, string, string]
const files = runFiles(home, run)
let names = 0
const newPath = () => join(folder.path, `new-${names++}`)
const newFolder = () => mkdirSync(newPath(), { recursive: true })!
const data = writeSums(newFolder())
app.context.db.prepare(`UPDATE runs SET recipe = json_set(recipe, '$.data', ?)`).run(data)

function linked(link: typeof linkSync, target: string, path = newPath()): string {
  link(target, path)
  return path
}

const namesOf = (file: string) => ({
  directly: file,
  'by symlink': linked(symlinkSync, file),
  'by a symlink to its folder': join(linked(symlinkSync, dirname(file)), basename(file)),
  'by hard link': linked(linkSync, file),
})
const model = join(home.models, readdirSync(home.models)[0]!)
const ofHome = [home.database, model, files.train, files.heldOut, join(files.checkpoint(2), 'adapter.gguf')]
const stateOf = (path: string) => [statSync(path).ino, statSync(path).mtimeMs, statSync(path).size]

/** Every call that writes where it is told to, with inputs for it. `reads` marks those that depend on `data`. */
const writingCalls: { name: keyof Calls; input: object; reads?: true }[] = [
  ...ExportFormat.options.map((format) => ({
    name: 'exports.create' as const,
    input: { run: format === 'safetensors' ? forecaster : run, format },
    reads: true as const,
  })),
  { name: 'forecasts.create', input: { target: forecaster, data, steps: 1 }, reads: true },
  { name: 'scores.evaluate', input: { target: run, data }, reads: true },
  { name: 'predictions.create', input: { target: run, data }, reads: true },
  { name: 'predictions.copy', input: { name: 'rows-predictions.csv' } },
  { name: 'datasets.convert', input: { path: data }, reads: true },
  { name: 'datasets.saveRejected', input: { path: writeSums(newFolder()), more_data: [data] }, reads: true },
  { name: 'recipes.save', input: { run }, reads: true },
  { name: 'episodes.save', input: { run: agent, method: 'sft' }, reads: true },
  { name: 'episodes.demonstrate', input: { recipe: { environment: 'math', data } }, reads: true },
  { name: 'tasks.save', input: { tasks: [ask('Say 1')] } },
  { name: 'comparisons.save', input: { name: 'Choices', choices: [{ ...ask('Say 1'), chosen: '1', rejected: '2' }] } },
]

/** Every flag that names an output, with the other arguments that its command needs. */
const writingFlags: Record<string, string[]> = {
  'export --out': [run, '--overwrite'],
  'forecast --out': [forecaster, '--data', data, '--steps', '1', '--overwrite'],
  'eval --out': [run, '--data', data, '--overwrite'],
  'predict --out': [run, '--data', data, '--overwrite'],
  'data inspect --rejected': [data],
  'episodes --save': [agent],
  'agent draft --out': ['--author', 'nobody'],
  'agent warm-start --out': ['--set', 'environment=math'],
}
/** The flags that name a file to read. */
const readingFlags = ['--data', '--eval-data', '--adapter', '--schema', '--image', '--mmproj']

const newSession = () => new Session(new Output(true, { write() {} }, { write() {} }), new AbortController().signal)

async function failureOfCommand(args: string[]) {
  vi.stubEnv('WHETSTONE_HOME', home.root)
  const session = newSession()
  try {
    await buildProgram(session).parseAsync(args, { from: 'user' })
  } catch (error) {
    return session.explain(error)
  } finally {
    await session.close()
  }
}

describe('the tables of this file', () => {
  test('have every call with an `out`', () => {
    const withOut = Object.entries(calls).filter(([, { input }]) => 'out' in ((input as z.ZodObject).shape ?? {}))
    expect(new Set(writingCalls.map(({ name }) => name))).toEqual(new Set(withOut.map(([name]) => name)))
  })

  test('have every flag that takes a path', () => {
    const flagsOf = (command: Command, words: string[]): string[] => [
      ...command.options
        .filter(
          ({ flags, long }) => /^--(out|save)|[<[](file|path|folder|dir)/.test(flags) && !readingFlags.includes(long!),
        )
        .map(({ long }) => [...words, long].join(' ')),
      ...command.commands.flatMap((each) => flagsOf(each, [...words, each.name()])),
    ]
    expect(flagsOf(buildProgram(newSession()), []).sort()).toEqual(Object.keys(writingFlags).sort())
  })
})

describe.skipIf(process.platform === 'win32')('the guard', () => {
  test.each(writingCalls)('of $name ($input.format) keeps inputs and the home', async ({ name, input, reads }) => {
    const call = (out: string, overwrite: boolean) => app.call(name, { ...input, out, overwrite } as never)
    for (const file of reads ? [data, ...ofHome] : ofHome) {
      const before = stateOf(file)
      for (const [how, out] of Object.entries(namesOf(file))) {
        for (const overwrite of [false, true])
          await expect(call(out, overwrite), `${file} ${how}`).rejects.toMatchObject({
            code: expect.stringMatching(/^(bad_request|in_use)$/),
            hint: expect.stringContaining('Choose'),
          })
        expect(stateOf(out)).toEqual(before)
      }
    }

    const unmade = [files.template, `${home.database}-journal`, join(home.root, 'hub-token.json')]
    const folders = [files.folder, linked(symlinkSync, home.runs)]
    for (const out of [...unmade, ...unmade.map((path) => linked(symlinkSync, path)), ...folders])
      await expect(call(out, true), out).rejects.toThrow('storage folder')
    expect(unmade.filter(existsSync)).toEqual([])
  })

  test.each(Object.entries(writingFlags))('is reached by `%s`', async (usage, rest) => {
    const [before, out] = [stateOf(files.train), linked(linkSync, files.train)]
    const failure = await failureOfCommand([...usage.split(' '), out, ...rest])
    expect(failure?.message).toContain(`which is also ${files.train}, is part of Whetstone's storage folder`)
    expect(stateOf(out)).toEqual(before)
  })

  test("refuses a model card's place, and a folder to replace, when they hold an input or the home", async () => {
    const out = newPath()
    linkSync(data, `${out}.md`)
    await expect(app.call('exports.create', { run, out, overwrite: true })).rejects.toThrow('is the data of the run')

    const replace = (path: string) => writeOutput(app.context, path, { run, overwrite: true }, () => expect.fail())
    await expect(replace(dirname(data))).rejects.toThrow('the data of the run')
    await expect(replace(home.root)).rejects.toThrow('holds a model')
    const earlier = newFolder()
    linkSync(files.eval, join(earlier, 'adapter_config.json'))
    await expect(app.call('exports.create', { run, format: 'peft', out: earlier, overwrite: true })).rejects.toThrow(
      'storage folder',
    )
  })

  test('refuses a file in a folder of data, and an exported forecaster that is being run', async () => {
    const convert = app.call('datasets.convert', { path: dirname(data), out: join(dirname(data), 'rows.jsonl') })
    await expect(convert).rejects.toThrow('would become part of the data')
    const overData = app.call('forecasts.create', { target: forecaster, data, steps: 1, out: data })
    await expect(overData).rejects.toThrow(
      'is the data that is being read, so the output would become part of the data',
    )
    const target = newPath()
    cpSync(join(runFiles(home, forecaster).checkpoint(3), 'forecaster.safetensors'), target)
    const request = { target, data, steps: 1, out: linked(symlinkSync, target), overwrite: true }
    await expect(app.call('forecasts.create', request)).rejects.toThrow('is the model that is being read')
  })
})

test("the home's exports and the folder of an input still take outputs, which `overwrite` replaces", async () => {
  for (const out of [undefined, dirname(data)]) {
    const { path } = await app.call('recipes.save', { run, out })
    expect(dirname(path)).toBe(out ?? home.exports)
    writeFileSync(path, 'earlier')
    await expect(app.call('recipes.save', { run, out: path })).rejects.toMatchObject({ code: 'already_exists' })
    expect(await app.call('recipes.save', { run, out, overwrite: true })).toEqual({ path })
    expect(readFileSync(path, 'utf8')).toContain('method: sft')
  }
})

test('a log may be kept in a folder of data', async () => {
  const out = join(dirname(data), 'rows.log')
  await app.call('datasets.convert', { path: dirname(data), out })
  expect(readFileSync(out, 'utf8')).toContain('"messages"')
})

test('only a command that has --overwrite suggests it', async () => {
  const taken = writeSums(newFolder())
  expect((await failureOfCommand(['export', run, '--out', taken]))?.hint).toContain('--overwrite')
  expect(await failureOfCommand(['agent', 'warm-start', '--out', taken])).toMatchObject({
    code: 'already_exists',
    hint: expect.not.stringContaining('--overwrite'),
  })
})

test('what a killed export was writing is deleted by the next host, but not while it is alive', async () => {
  const place = newFolder()
  // The host stops for good at the rename that would finish the export.
  const hang = `import fs from 'node:fs'; import { syncBuiltinESMExports } from 'node:module'
    fs.promises.rename = () => new Promise(() => { console.log('renaming'); setInterval(() => {}, 1000) })
    syncBuiltinESMExports()`
  const args = [installedPath('out', 'main', 'cli.js'), 'export', run, '--out', place]
  const child = spawn(process.execPath, ['--import', `data:text/javascript,${encodeURIComponent(hang)}`, ...args], {
    env: { ...process.env, WHETSTONE_HOME: home.root },
  })
  const closed = once(child, 'close')
  try {
    await Promise.race([once(child.stdout, 'data'), closed])
    await openApp({ home: home.root }).close()
    expect(readdirSync(place)).toContainEqual(expect.stringMatching(/\.partial$/))
  } finally {
    child.kill('SIGKILL')
    await closed
  }
  await openApp({ home: home.root }).close()
  expect([readdirSync(place), readdirSync(home.scratch)]).toEqual([[], []])
})
