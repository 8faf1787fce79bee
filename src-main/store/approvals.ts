import { type Database, write } from './database'

/** Records that the user has approved the MCP servers whose configurations have these hashes. */
export function approve(db: Database, hashes: readonly string[]): void {
  const insert = db.prepare('INSERT OR IGNORE INTO approvals VALUES (?, ?)')
  write(db, () => hashes.forEach((sha256) => insert.run(sha256, new Date().toISOString())))
}

export function isApproved(db: Database, sha256: string): boolean {
  return db.prepare('SELECT 1 FROM approvals WHERE sha256 = ?').get(sha256) !== undefined
}
