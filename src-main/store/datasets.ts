import { Dataset } from '../contract/dataset'
import { type Database, write } from './database'

type Row = Omit<Dataset, 'map'> & { map: string }

function fromRow(row: Row): Dataset {
  return Dataset.parse({ ...row, map: JSON.parse(row.map) as unknown })
}

/** The newest first. */
export function listDatasets(db: Database): Dataset[] {
  return (db.prepare('SELECT * FROM datasets ORDER BY created_at DESC, rowid DESC').all() as Row[]).map(fromRow)
}

/** Adds the dataset, or replaces the one with its id. */
export function saveDataset(db: Database, dataset: Dataset): void {
  const statement = db.prepare(
    `INSERT OR REPLACE INTO datasets (id, name, path, bytes, sha256, kind, "rows", usable, map, created_at)
     VALUES (@id, @name, @path, @bytes, @sha256, @kind, @rows, @usable, @map, @created_at)`,
  )
  write(db, () => statement.run({ ...dataset, map: JSON.stringify(dataset.map) }))
}
