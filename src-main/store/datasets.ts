import { dirname, join } from 'node:path'
import { Dataset, Layout } from '../contract/dataset'
import { type Database, write } from './database'

type Row = Omit<Dataset, 'map'> & { map: string; choices: string }

/**
 * A dataset's path is stored as it was when the dataset was added. The path of a copy in the home is rebuilt from the
 * database's current folder, so that a home can be moved.
 */
function fromRow(db: Database, row: Row): Dataset {
  const [, folder, name] = /[/\\]datasets[/\\](files-\w{12})[/\\](.+)$/.exec(row.path) ?? []
  const path = folder ? join(dirname(db.name), 'datasets', folder, name!) : row.path
  return Dataset.parse({ ...row, path, ...(JSON.parse(row.choices) as object), map: JSON.parse(row.map) as unknown })
}

/** The newest first. */
export function listDatasets(db: Database): Dataset[] {
  return (db.prepare('SELECT * FROM datasets ORDER BY created_at DESC, rowid DESC').all() as Row[]).map((row) =>
    fromRow(db, row),
  )
}

/** Adds the dataset, or replaces the one with its id. */
export function saveDataset(db: Database, dataset: Dataset): void {
  const statement = db.prepare(
    `INSERT OR REPLACE INTO datasets (id, name, path, bytes, sha256, kind, "rows", usable, map, choices, created_at)
     VALUES (@id, @name, @path, @bytes, @sha256, @kind, @rows, @usable, @map, @choices, @created_at)`,
  )
  const row = { ...dataset, map: JSON.stringify(dataset.map), choices: JSON.stringify(Layout.parse(dataset)) }
  write(db, () => statement.run(row))
}

export function deleteDataset(db: Database, id: string): void {
  write(db, () => db.prepare('DELETE FROM datasets WHERE id = ?').run(id))
}
