import { renameSync, rmSync } from 'node:fs'
import { WhetstoneError } from '../contract/errors'
import { migrations } from './migrations'
import { connect, type Database, sqliteCode } from './sqlite'

export type { Database }

const BUSY_TIMEOUT_MS = 30_000

/**
 * Opens the database, and migrates an older one after backing it up. A database from a newer release is refused and
 * left unchanged.
 */
export function openDatabase(path: string, steps: readonly string[] = migrations): Database {
  let db: Database | undefined
  try {
    db = connect(path, BUSY_TIMEOUT_MS)
    const version = readVersion(db, steps)
    useWriteAheadLog(db)
    // With a write-ahead log and NORMAL, a loss of power can lose the last commits but cannot corrupt the file.
    db.pragma('synchronous = NORMAL')
    db.pragma('foreign_keys = ON')
    if (version < steps.length) migrate(db, steps)
    return db
  } catch (error) {
    db?.close()
    throw toDatabaseError(error, path)
  }
}

/**
 * Runs `change` in one transaction. The write lock is taken at the start, so no other host can change what it reads.
 */
export function write<Result>(db: Database, change: () => Result): Result {
  try {
    return db.transaction(change).immediate()
  } catch (error) {
    throw toDatabaseError(error, db.name)
  }
}

/** Runs `query` on one snapshot of the database. */
export function read<Result>(db: Database, query: () => Result): Result {
  return db.transaction(query).deferred()
}

function readVersion(db: Database, steps: readonly string[]): number {
  const version = db.pragma('user_version', { simple: true }) as number
  if (version <= steps.length) return version
  throw new WhetstoneError(
    'database',
    `${db.name} was written by a newer Whetstone (format ${version}; this one reads up to ${steps.length}).`,
    'Update Whetstone, or set WHETSTONE_HOME to another folder. The file has not been changed.',
  )
}

/** SQLite ignores the busy timeout when two connections change the journal mode at once, so this tries again. */
function useWriteAheadLog(db: Database): void {
  const deadline = Date.now() + BUSY_TIMEOUT_MS
  for (;;) {
    try {
      db.pragma('journal_mode = WAL')
      return
    } catch (error) {
      if (!sqliteCode(error).startsWith('SQLITE_BUSY') || Date.now() > deadline) throw error
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10)
    }
  }
}

/**
 * Copies the database through a second connection. The caller's connection is in a transaction that holds the write
 * lock, and SQLite cannot VACUUM INTO inside a transaction.
 */
function backUp(path: string, copy: string): void {
  const partial = `${copy}.partial`
  const reader = connect(path, BUSY_TIMEOUT_MS)
  try {
    rmSync(partial, { force: true })
    reader.pragma('synchronous = FULL')
    reader.prepare('VACUUM INTO ?').run(partial)
    renameSync(partial, copy)
  } finally {
    reader.close()
    rmSync(partial, { force: true })
  }
}

function migrate(db: Database, steps: readonly string[]): void {
  write(db, () => {
    // Read the version again under the lock, since another host may have migrated in the meantime.
    const version = readVersion(db, steps)
    if (version > 0 && version < steps.length) backUp(db.name, `${db.name}.version-${version}`)
    for (const step of steps.slice(version)) db.exec(step)
    db.pragma(`user_version = ${steps.length}`)
  })
}

export function damagedDatabase(path: string, cause?: unknown): WhetstoneError {
  const hint = 'Restore it from a backup, or move it away to start afresh. Adapters stay in runs/.'
  return new WhetstoneError('database', `The database ${path} is damaged.`, hint, { cause })
}

/** Names the cause of one of SQLite's errors. Any other error is returned as it is. */
export function toDatabaseError(error: unknown, path: string): unknown {
  const code = sqliteCode(error)
  const failure = (what: string, hint: string) =>
    new WhetstoneError('database', `The database ${path} ${what}.`, hint, { cause: error })
  if (/^SQLITE_(NOTADB|CORRUPT)/.test(code)) return damagedDatabase(path, error)
  if (code.startsWith('SQLITE_BUSY')) return failure('is locked', 'Close the program that has it open, and try again.')
  if (/^SQLITE_(CANTOPEN|READONLY|PERM|IOERR)/.test(code)) {
    return failure(
      'cannot be written',
      'Check its permissions, the disk and the file size limit (`ulimit -f`), or set WHETSTONE_HOME to another folder.',
    )
  }
  return error
}
