/** Stores a checkpoint's results on its task. They are deleted with the checkpoint, by cascade. */
import { Results } from '../contract/results'
import { type Database, write } from './database'

export function insertResults(db: Database, id: string, results: Results): void {
  const insert = db.prepare('INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?)')
  write(db, () => insert.run(id, results.step, results.calibration?.temperature ?? null, JSON.stringify(results)))
}

export function findResults(db: Database, id: string, step: number): Results | undefined {
  const query = db.prepare<[string, number], string>('SELECT content FROM results WHERE run = ? AND step = ?')
  const content = query.pluck().get(id, step)
  return content === undefined ? undefined : Results.parse(JSON.parse(content))
}

export function findTemperature(db: Database, id: string, step: number): number | undefined {
  const query = db.prepare<[string, number], number | null>(
    'SELECT temperature FROM results WHERE run = ? AND step = ?',
  )
  return query.pluck().get(id, step) ?? undefined
}
