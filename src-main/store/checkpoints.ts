/** A checkpoint exists once it has a row here. Its folder is written before that, and deleted after. */
import { type Database, write } from './database'

export function insertCheckpoint(db: Database, id: string, step: number, sha256: string): void {
  db.prepare('INSERT OR REPLACE INTO checkpoints VALUES (?, ?, ?)').run(id, step, sha256)
}

export function deleteCheckpoint(db: Database, id: string, step: number): void {
  db.prepare('DELETE FROM checkpoints WHERE run = ? AND step = ?').run(id, step)
}

/** The SHA-256 of its state file. */
export function findCheckpointHash(db: Database, id: string, step: number): string | undefined {
  const query = db.prepare<[string, number], string>('SELECT sha256 FROM checkpoints WHERE run = ? AND step = ?')
  return query.pluck().get(id, step)
}

/** As `write`, but the change outlasts a loss of power, so that files which it lets go of can be deleted. */
export function writeDurably<Result>(db: Database, change: () => Result): Result {
  db.pragma('synchronous = FULL')
  try {
    return write(db, change)
  } finally {
    db.pragma('synchronous = NORMAL')
  }
}
