/**
 * A checkpoint counts as existing only while it has a row in this table. Its folder is written before the row is
 * inserted, and deleted after the row is.
 */
import { type Database, write } from './database'

export function insertCheckpoint(db: Database, id: string, step: number, sha256: string): void {
  db.prepare('INSERT OR REPLACE INTO checkpoints VALUES (?, ?, ?)').run(id, step, sha256)
}

export function deleteCheckpoint(db: Database, id: string, step: number): void {
  db.prepare('DELETE FROM checkpoints WHERE run = ? AND step = ?').run(id, step)
}

/** The SHA-256 of the checkpoint's state file. */
export function findCheckpointHash(db: Database, id: string, step: number): string | undefined {
  const query = db.prepare<[string, number], string>('SELECT sha256 FROM checkpoints WHERE run = ? AND step = ?')
  return query.pluck().get(id, step)
}

/**
 * Like `write`, but the commit is synced to disk and survives a loss of power. Use it before deleting files that the
 * old rows referred to.
 */
export function writeDurably<Result>(db: Database, change: () => Result): Result {
  db.pragma('synchronous = FULL')
  try {
    return write(db, change)
  } finally {
    db.pragma('synchronous = NORMAL')
  }
}
