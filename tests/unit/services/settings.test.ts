import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs'
import { join } from 'node:path'
import { afterEach, describe, expect, test, vi } from 'vitest'
import { openApp } from '../../../src-main/api/app'
import { defaultHome } from '../../../src-main/runtime/home'
import { runFiles } from '../../../src-main/runtime/run-files'
import { scratchFolder, sweepScratch } from '../../../src-main/runtime/scratch'
import { sourcePaths } from '../../../src-main/services/models/job'
import { tryLock } from '../../../src-main/store/lock'
import { ask } from '../../support/agents'
import { filesOf, StandInHub } from '../../support/hub'
import { TINY_LLAMA } from '../../support/models'
import { endless, writePairs } from '../../support/recipes'
import { openRuns } from '../../support/runs'

const keychain = vi.hoisted(() => ({ isThere: true, secrets: new Map<string, string>() }))
vi.mock('@napi-rs/keyring', () => ({
  AsyncEntry: class {
    constructor(
      _service: string,
      readonly account: string,
    ) {
      if (!keychain.isThere) throw new Error('There is no keychain.')
    }
    setPassword = async (secret: string) => void keychain.secrets.set(this.account, secret)
    getPassword = async () => keychain.secrets.get(this.account) ?? null
    deleteCredential = async () => keychain.secrets.delete(this.account)
  },
}))

const { app, recipe, start, until, train, resume, show } = await openRuns()
afterEach(() => void vi.unstubAllEnvs())

function put(path: string, daysOld = 0): string {
  mkdirSync(join(path, '..'), { recursive: true })
  writeFileSync(path, 'x'.repeat(1000))
  const then = Date.now() / 1000 - daysOld * 86_400
  for (const each of [path, join(path, '..')]) utimesSync(each, then, then)
  return path
}

describe('the hub token', () => {
  test.each(['keychain', 'file'])(
    'kept in a %s opens a gated model, is in no log or export, and can be forgotten',
    async (place) => {
      keychain.isThere = place === 'keychain'
      const [name, token] = [`gated/${place}`, `hf_secret_of_${place}`]
      await using hub = await StandInHub.start()
      hub.repositories.set(name, { files: filesOf(TINY_LLAMA), token })
      vi.stubEnv('HF_ENDPOINT', hub.url).stubEnv('HF_TOKEN', '')
      await expect(app.call('models.add', { source: name })).rejects.toMatchObject({ code: 'access_denied' })

      const shown = await app.call('settings.token', { token: ` ${token}\n` })
      expect([shown.token, JSON.stringify(shown).includes(token)]).toEqual([place, false])
      const { run } = await train({ model: name })
      await app.call('exports.create', { run })
      await app.call('recipes.save', { run })
      const files = readdirSync(app.home.root, { recursive: true, encoding: 'utf8' }).filter(
        (file) => !file.endsWith('.lock'),
      )
      const holds = (file: string) =>
        statSync(join(app.home.root, file)).isFile() && readFileSync(join(app.home.root, file)).includes(token)
      expect(files.filter(holds)).toEqual(place === 'file' ? ['hub-token.json'] : [])
      if (process.platform !== 'win32') expect(statSync(join(app.home.root, 'hub-token.json')).mode & 0o077).toBe(0)

      expect([(await app.call('settings.token', { token: null })).token, keychain.secrets.size]).toEqual([null, 0])
    },
  )

  test('that is malformed is refused without being shown', async () => {
    const failure = await app.call('settings.token', { token: 'hf_two words' }).catch((error) => error)
    expect([failure.code, `${failure.message} ${failure.hint}`.includes('hf_two')]).toEqual(['bad_request', false])
  })
})

describe('clean-up', () => {
  test("deletes leftovers, unless in use, recent, not Whetstone's, or all that remains of a run", async () => {
    const { home } = app
    // A database with no run at all may have been lost, and then every run's folder is kept.
    await app.call('runs.create', { recipe })
    await app.call('settings.clean', { kinds: ['leftovers'] })
    const gone = [
      put(join(sourcePaths(home, 'given/up').downloads, 'a')),
      put(join(home.scratch, 'work-AAAAAA', 'a'), 1.5),
      put(join(home.runs, 'run-0000000000', 'train.tokens')),
    ]
    const kept = [
      put(join(sourcePaths(home, 'busy').downloads, 'a')),
      put(join(home.scratch, 'work-BBBBBB', 'a')),
      put(join(home.scratch, 'notes', 'a'), 1.5),
      put(join(home.downloads, 'thesis.pdf'), 9),
      put(join(home.runs, 'run-1111111111', 'checkpoints', 'step-1', 'adapter.gguf')),
    ]
    using _download = tryLock(sourcePaths(home, 'busy').lock)
    expect(await app.call('settings.clean', { kinds: ['leftovers'] })).toEqual({ freed: 3000 })
    expect([gone.filter(existsSync), kept.filter(existsSync)]).toEqual([[], kept])
  })

  test('deletes the rest of a half-removed run, but not an old scratch folder that is still in use', async () => {
    const { home } = app
    const rest = put(join(home.runs, 'run-2222222222', 'checkpoints', 'step-1', 'adapter.gguf'))
    writeFileSync(runFiles(home, 'run-2222222222').removed, '')
    await using inUse = await scratchFolder(home)
    const [used, left] = [put(join(inUse.path, 'a')), put(join(home.scratch, 'work-CCCCCC', 'a'))]
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 3 * 86_400_000 })
    await sweepScratch(home)
    expect([used, left].map(existsSync)).toEqual([true, false])
    await app.call('settings.clean', { kinds: ['leftovers'] }).finally(vi.useRealTimers)
    expect([used, rest].map(existsSync)).toEqual([true, false])
  })

  test("deletes a finished run's earlier checkpoints, and none of a paused run", async () => {
    const finished = await train({ checkpoint_every: 1 })
    const paused = await start({ ...endless, epochs: 3, checkpoint_every: 2 })
    await until(paused, ({ checkpoints }) => checkpoints.length === 3)
    await app.call('runs.pause', { run: paused })
    const { checkpoints } = await until(paused, ({ status }) => status === 'paused')
    const { clutter } = await app.call('settings.show', {})
    expect(await app.call('settings.clean', { kinds: ['checkpoints'] })).toEqual({ freed: clutter.checkpoints })
    expect([finished.checkpoints, (await show(finished.run)).checkpoints, (await show(paused)).checkpoints]).toEqual([
      [2, 3, 4],
      [4],
      checkpoints,
    ])
    await app.call('exports.create', { run: finished.run })
    expect((await resume(paused)).status).toBe('finished')
  })

  test('deletes a copy of data that no run uses, but neither the original nor rows made in the app', async () => {
    const add = async (path: string) => (await app.call('datasets.add', { path })).dataset
    const [used, unused] = [await add(recipe.data), await add(writePairs(app.folder))]
    await app.call('runs.create', { recipe: { ...recipe, data: used.path } })
    const made = (await app.call('tasks.save', { tasks: [ask('Say hello')] })).dataset
    expect(await app.call('settings.clean', { kinds: ['datasets'] })).toEqual({ freed: 0 })
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 2 * 86_400_000 })
    await app.call('settings.clean', { kinds: ['datasets'] }).finally(vi.useRealTimers)
    expect((await app.call('datasets.list', {})).datasets).toEqual([made, used])
    expect([used.path, unused.path, join(app.folder, 'pairs.jsonl')].map(existsSync)).toEqual([true, false, true])
  })
})

describe('the storage folder', () => {
  const standAlone = (name: string) => {
    for (const variable of ['XDG_DATA_HOME', 'LOCALAPPDATA', 'HOME']) vi.stubEnv(variable, join(app.folder, name))
    vi.stubEnv('WHETSTONE_HOME', '')
  }

  test("is a subfolder if the chosen one has the user's files, and is reported missing once it is gone", async () => {
    standAlone('first')
    const documents = join(put(join(app.folder, 'documents', 'downloads', 'thesis.txt')), '../..')
    expect((await app.call('settings.home', { path: documents })).next_home).toBe(join(documents, 'Whetstone'))
    rmSync(documents, { recursive: true })
    expect(defaultHome).toThrow(/Whetstone is not there/)
  })

  test('can be a copy of this one, whose data is then found there', async () => {
    standAlone('second')
    await app.call('datasets.add', { path: recipe.data })
    const copy = join(app.folder, 'larger disk')
    cpSync(app.home.root, copy, { recursive: true })
    await app.call('settings.home', { path: copy })
    const moved = openApp()
    const { datasets } = await moved.call('datasets.list', {}).finally(() => moved.close())
    expect([datasets[0]!.path.startsWith(copy), existsSync(datasets[0]!.path)]).toEqual([true, true])
  })
})
