/** Damage to the database or to a run's files, and writes that the system refuses, are named with a next step. */
import { spawnSync } from 'node:child_process'
import { existsSync, readdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import { describe, expect, onTestFinished, test } from 'vitest'
import { openApp } from '../../src-main/api/app'
import { toFailure } from '../../src-main/contract/errors'
import { installedPath } from '../../src-main/formats/installation'
import { gridFiles, runFiles } from '../../src-main/runtime/run-files'
import { recordChecksums } from '../../src-main/services/runs/integrity'
import { describeUnrecordedRuns } from '../../src-main/services/runs/unrecorded'
import { findDamage } from '../../src-main/store/health'
import { temporaryFolder } from '../support/app'
import { writeSums } from '../support/recipes'
import { copyStoredHome, storedRun } from '../support/stored-home'

const run = storedRun('sft')

function newHome() {
  const folder = temporaryFolder()
  onTestFinished(() => folder[Symbol.dispose]())
  const root = copyStoredHome(folder.path)
  function open() {
    const app = openApp({ home: root })
    onTestFinished(() => app.close())
    return app
  }
  /** Runs a line of shell, in which `whetstone` is the built command. */
  function shell(line: string) {
    const env = {
      ...process.env,
      WHETSTONE_HOME: root,
      NODE: process.execPath,
      CLI: installedPath('out', 'main', 'cli.js'),
    }
    const script = `whetstone() { "$NODE" "$CLI" "$@"; }; set -o pipefail; ${line}`
    return spawnSync('bash', ['-c', script], { env, cwd: folder.path, encoding: 'utf8' })
  }
  return { folder: folder.path, root, database: join(root, 'whetstone.db'), open, shell }
}

function flipByte(path: string): void {
  const bytes = readFileSync(path)
  writeFileSync(path, bytes.with(bytes.length >> 1, bytes[bytes.length >> 1]! ^ 1))
}
const cut = (path: string) => truncateSync(path, statSync(path).size >> 1)

describe('a database', () => {
  test.each(['runs', 'metrics', 'checkpoints', 'models'])('with a corrupt page of %s is named', async (table) => {
    const { open, database } = newHome()
    const first = open()
    const { db } = first.context
    expect(findDamage(db)).toBeUndefined()
    const size = db.pragma('page_size', { simple: true }) as number
    const page = db.prepare('SELECT rootpage FROM sqlite_schema WHERE name = ?').pluck().get(table) as number
    await first.close()
    writeFileSync(database, readFileSync(database).fill(0xff, (page - 1) * size, page * size))

    const app = open()
    await expect(Promise.all([app.call('runs.show', { run }), app.call('models.list', {})])).rejects.toMatchObject({
      code: 'database',
      message: `The database ${database} is damaged.`,
      hint: expect.stringContaining('backup'),
    })
  })

  test.each(['runs SET recipe', 'metrics SET measures'])('whose text is garbled (%s) is named', async (change) => {
    const app = newHome().open()
    app.context.db.exec(`UPDATE ${change} = '{"cut'`)
    await expect(app.call('runs.show', { run })).rejects.toThrow('is damaged')
  })

  test.each([
    ['empty', (path: string) => truncateSync(path)],
    ['missing', rmSync],
  ])('that is %s beside runs says so, and no run is cleaned away', async (_, lose) => {
    const { open, root, database } = newHome()
    const before = readdirSync(join(root, 'runs'))
    lose(database)
    const app = open()
    rmSync(runFiles(app.home, run).checkpoints, { recursive: true })
    expect(describeUnrecordedRuns(app.context)?.message).toContain(`no record of ${before.length} runs`)
    await expect(app.call('exports.create', { run })).rejects.toMatchObject({ code: 'database' })
    await expect(app.call('runs.show', { run: 'run-0000000000' })).rejects.toMatchObject({ code: 'not_found' })
    await app.call('settings.clean', { kinds: ['leftovers', 'checkpoints', 'datasets'] })
    expect(readdirSync(app.home.runs)).toEqual(before)
  })
})

describe.each([
  ['with checksums', true],
  ['of an earlier release', false],
])('a run %s', (_, hasChecksums) => {
  async function openRun(id: string) {
    const app = newHome().open()
    const files = runFiles(app.home, id)
    if (hasChecksums) await recordChecksums(files.folder)
    return { app, files }
  }

  test.each([
    ['sft', 'eval.tokens', flipByte],
    ['sft', 'eval.tokens', rmSync],
    ['sft', 'train.tokens', cut],
    ['forecast', basename(gridFiles('').eval), flipByte],
  ])('of %s is not exported, scored or resumed once its %s is damaged', async (method, name, damage) => {
    const id = storedRun(method)
    const { app, files } = await openRun(id)
    damage(join(files.folder, name))
    const message = expect.stringContaining(hasChecksums ? join(files.folder, name) : files.folder)
    const named = { code: 'damaged_run', message, hint: expect.stringContaining(`runs recipe ${id}`) }
    await expect(app.call('exports.create', { run: id })).rejects.toMatchObject(named)
    await expect(app.call('scores.evaluate', { target: id, data: 'rows.csv' })).rejects.toMatchObject(named)
    await expect(app.call('runs.resume', { run: id })).rejects.toMatchObject({ ...named, code: 'not_resumable' })
  })

  test('is exported without its training tokens, though not resumed', async () => {
    const { app, files } = await openRun(run)
    rmSync(files.train)
    expect((await app.call('exports.create', { run })).check.held_out).toBe(true)
    await expect(app.call('runs.resume', { run })).rejects.toMatchObject({ code: 'not_resumable' })
  })

  test('names a cut held-out.json', async () => {
    const { app, files } = await openRun(run)
    expect((await app.call('comparisons.prompts', { run })).prompts).not.toEqual([])
    cut(files.heldOut)
    await expect(app.call('comparisons.prompts', { run })).rejects.toMatchObject({
      code: 'damaged_run',
      message: expect.stringContaining(files.heldOut),
    })
  })
})

test('a changed chat template is not exported, and damaged checksums are named', async () => {
  const app = newHome().open()
  const { folder, template } = runFiles(app.home, run)
  writeFileSync(template, '{{ messages[0].content }}')
  await recordChecksums(folder)
  cut(template)
  await expect(app.call('exports.create', { run })).rejects.toThrow(`${template} has changed`)
  cut(join(folder, 'checksums.json'))
  await expect(app.call('exports.create', { run })).rejects.toThrow('checksums.json is cut off')
})

test('an error is still named when cleaning up after it fails too', () => {
  const both = { name: 'SuppressedError', error: new Error('Later'), suppressed: { code: 'ENOSPC' } }
  expect(toFailure(both).code).toBe('disk_full')
})

describe.runIf(process.platform === 'linux')('in a shell', () => {
  test('a full standard output is an error, a closed pipe is not, and a lost database is no empty list', () => {
    const { shell, database } = newHome()
    expect(shell('whetstone runs list --json > /dev/full')).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/Standard output could not be written.*The disk is full/),
    })
    expect(shell('whetstone runs list | true')).toMatchObject({ status: 0, stderr: '' })
    rmSync(database)
    expect(shell('whetstone runs list')).toMatchObject({ status: 1, stderr: expect.stringContaining('has no record') })
  })

  test('a size limit is named, even when it only cuts the last write short', () => {
    const { shell, folder } = newHome()
    writeSums(folder)
    writeFileSync(join(folder, 'rows.jsonl'), '\n'.repeat(2 ** 20 - 10))
    expect(shell('ulimit -f 1024; whetstone data convert sums.csv >> rows.jsonl')).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/Standard output could not be written.*largest size.*\n.*ulimit -f/),
    })
  })

  test('a size limit that stops an export is named, and leaves nothing', async () => {
    const { shell, folder, open } = newHome()
    await open().close()
    const { status, stdout } = shell(`ulimit -f 64; whetstone export ${run} --format merged --out big/ --json`)
    expect([status, JSON.parse(stdout.trim().split('\n').at(-1)!).error?.code]).toEqual([1, 'disk_full'])
    expect(existsSync(join(folder, 'big')) ? readdirSync(join(folder, 'big')) : []).toEqual([])
  })

  test('standard output that is an input or a file of the home is refused, and not even the error is added', () => {
    const { shell, folder, database } = newHome()
    const kept = [writeSums(folder), database]
    const before = kept.map((path) => readFileSync(path, 'base64'))
    expect(shell('whetstone runs list --json >> home/whetstone.db 2>&1').status).toBe(2)
    expect(readFileSync(database, 'base64')).toBe(before[1])
    expect(shell('ln sums.csv same.csv; whetstone data convert sums.csv --json >> same.csv')).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('is the data that is being read'),
    })
    expect(readFileSync(kept[0]!, 'base64')).toBe(before[0])
  })
})
