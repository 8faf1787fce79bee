import { copyFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterEach, beforeEach, describe, expect, test } from 'vitest'
import { installedPath } from '../../../src-main/formats/installation'
import { type Database, openDatabase, write } from '../../../src-main/store/database'
import { tryLock } from '../../../src-main/store/lock'
import { migrations } from '../../../src-main/store/migrations'
import { listMeasurements } from '../../../src-main/store/measurements'
import { listModels, saveModel } from '../../../src-main/store/models'
import { isApproved } from '../../../src-main/store/approvals'
import { readRound } from '../../../src-main/store/episodes'
import { listTasks } from '../../../src-main/store/tasks'
import { deleteRun, findOrigin, findRun, listRuns } from '../../../src-main/store/runs'
import { connect } from '../../../src-main/store/sqlite'
import { temporaryFolder } from '../../support/app'

let folder: ReturnType<typeof temporaryFolder>
let path: string
const opened: Database[] = []

function keep(db: Database): Database {
  opened.push(db)
  return db
}

beforeEach(() => {
  folder = temporaryFolder()
  path = join(folder.path, 'whetstone.db')
})
afterEach(() => {
  for (const db of opened.splice(0)) db.close()
  folder[Symbol.dispose]()
})

const schema = (db: Database) => db.prepare('SELECT name, sql FROM sqlite_schema ORDER BY name').all()

describe('opening', () => {
  test('a new file gets a write-ahead log and every migration', () => {
    const db = keep(openDatabase(path))
    expect(db.pragma('journal_mode', { simple: true })).toBe('wal')
    expect(db.pragma('user_version', { simple: true })).toBe(migrations.length)
    expect(listRuns(db)).toEqual([])
  })

  test('only the migrations that are new are applied', () => {
    const first = 'CREATE TABLE notes (text); INSERT INTO notes VALUES (1)'
    openDatabase(path, [first]).close()
    const db = keep(openDatabase(path, [first, 'ALTER TABLE notes ADD extra DEFAULT 2']))
    expect(db.prepare('SELECT * FROM notes').all()).toEqual([{ text: 1, extra: 2 }])
  })

  test('a migration first keeps a copy, with what was still in the write-ahead log', () => {
    const first = 'CREATE TABLE notes (text)'
    keep(openDatabase(path, [first])).exec('INSERT INTO notes VALUES (1)')
    expect(readdirSync(folder.path).filter((name) => name.includes('version'))).toEqual([])
    keep(openDatabase(path, [first, 'DROP TABLE notes']))
    expect(
      keep(openDatabase(`${path}.version-1`, [first]))
        .prepare('SELECT * FROM notes')
        .all(),
    ).toEqual([{ text: 1 }])
  })

  test('a migration that fails half-way leaves the earlier version', () => {
    openDatabase(path).close()
    expect(() => openDatabase(path, [...migrations, 'DROP TABLE metrics; SELECT * FROM nothing_at_all'])).toThrow()
    expect(listMeasurements(keep(openDatabase(path)), 'any').metrics).toEqual([])
  })

  test('a database from a newer release is refused, and not a byte of it changes', () => {
    openDatabase(path, [...migrations, 'CREATE TABLE future (x)']).close()
    const bytes = readFileSync(path)
    expect(() => openDatabase(path)).toThrow(/newer Whetstone/)
    expect(readFileSync(path).equals(bytes)).toBe(true)
  })

  test('a file that is not a database is refused and kept', () => {
    const text = 'not a database\n'.repeat(100)
    writeFileSync(path, text)
    expect(() => openDatabase(path)).toThrow(/is damaged/)
    expect(readFileSync(path, 'utf8')).toBe(text)
  })
})

describe('a database written by release 0.1', () => {
  const run = 'run-0123456789'
  let db: Database
  beforeEach(() => {
    copyFileSync(installedPath('tests/fixtures/store/version-1.db'), path)
    db = keep(openDatabase(path))
  })

  test('migrates to the schema of a new one, which fails if a released migration is edited', () => {
    expect(schema(db)).toEqual(schema(keep(openDatabase(join(folder.path, 'new.db')))))
  })

  test('keeps its models, runs and metrics', () => {
    expect(listModels(db)).toMatchObject([{ name: 'tiny', managed: false, quant: 'f32' }])
    expect(listRuns(db).map(({ status }) => status)).toEqual(['failed', 'finished'])
    expect(listRuns(db)[0]?.failure?.code).toBe('worker_died')
    expect(findRun(db, run)).toMatchObject({
      recipe: { rank: 4, map: { prompt: 'Q', answer: 2 } },
      steps: 2,
      tokens: 70,
      checkpoint: 2,
      checkpoints: [2],
      before: { loss: 6.5, trained_tokens: 12 },
      after: { loss: 6, trained_tokens: 12 },
      data: { dropped: 1 },
    })
    expect(listMeasurements(db, run).metrics.map(({ loss }) => loss)).toEqual([6.25, null])
    expect(listMeasurements(db, run).evaluations.map(({ step }) => step)).toEqual([0, 2])
  })

  test('deletes the metrics of a run along with the run', () => {
    deleteRun(db, run)
    expect(Object.values(listMeasurements(db, run)).flat()).toEqual([])
  })
})

test('a database of format 6 gains no mmproj, and its models are still to be searched for one', () => {
  copyFileSync(installedPath('tests/fixtures/store/version-1.db'), path)
  openDatabase(path, migrations.slice(0, 6)).close()
  const db = keep(openDatabase(path))
  const model = listModels(db)[0]!
  expect([model.mmproj, model.mmproj_note, findOrigin(db, 'run-0123456789').mmproj]).toEqual([
    undefined,
    undefined,
    null,
  ])

  // A home can be moved, so only the path of a user's own file is stored whole.
  const file = {
    path: join(folder.path, 'eyes.gguf'),
    sha256: '0',
    bytes: 1,
    type: 'gemma3',
    settings: {},
    file_stamp: '',
  }
  for (const managed of [true, false]) {
    saveModel(db, { ...model, mmproj: { ...file, managed } })
    expect(listModels(db)[0]!.mmproj).toEqual({ ...file, managed })
    expect(db.prepare(`SELECT mmproj ->> 'path' FROM models`).pluck().get()).toBe(managed ? 'eyes.gguf' : file.path)
  }
})

test('a write holds the lock before it has changed anything', () => {
  const db = keep(openDatabase(path))
  const other = keep(connect(path, 0))
  write(db, () => expect(() => write(other, () => {})).toThrow(/is locked/))
  expect(write(other, () => 'free')).toBe('free')
})

test('a file lock has one holder, and a refused attempt does not break it', () => {
  const lock = tryLock(path)
  expect([tryLock(path), tryLock(path)]).toEqual([null, null])
  lock![Symbol.dispose]()
  using again = tryLock(path)
  expect(again).not.toBeNull()
})

test('a database of format 2 keeps its tasks, episodes and approvals, and migrates to the schema of a new one', () => {
  copyFileSync(installedPath('tests/fixtures/store/version-2.db'), path)
  const db = keep(openDatabase(path))
  const run = 'run-abcdef0123'
  expect(schema(db)).toEqual(schema(keep(openDatabase(join(folder.path, 'new.db')))))
  expect(listTasks(db, run)).toMatchObject([{ task: 1, held_out: false, content: { answer: '4' } }])
  const turn = { action: '4', prompt: [1, 70000], tokens: [5, 2], log_probabilities: [-0.5, -0.25], valid: true }
  expect(readRound(db, { run, held_out: false, round: 1 })).toMatchObject([
    [
      { reward: 1, turns: [turn] },
      { status: 'abandoned', reward: null },
    ],
  ])
  expect(isApproved(db, 'abc')).toBe(true)
})
