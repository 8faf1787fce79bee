import { Dataset } from '../contract/dataset'
import { type Database, write } from './database'

type Row = Omit<Dataset, 'map'> & { map: string; choices: string }

function fromRow(row: Row): Dataset {
  return Dataset.parse({ ...row, ...(JSON.parse(row.choices) as object), map: JSON.parse(row.map) as unknown })
}

/** The newest first. */
export function listDatasets(db: Database): Dataset[] {
  return (db.prepare('SELECT * FROM datasets ORDER BY created_at DESC, rowid DESC').all() as Row[]).map(fromRow)
}

/** Adds the dataset, or replaces the one with its id. */
export function saveDataset(db: Database, dataset: Dataset): void {
  const statement = db.prepare(
    `INSERT OR REPLACE INTO datasets (id, name, path, bytes, sha256, kind, "rows", usable, map, choices, created_at)
     VALUES (@id, @name, @path, @bytes, @sha256, @kind, @rows, @usable, @map, @choices, @created_at)`,
  )
  const { sheet, assistant, map, ...plain } = dataset
  write(db, () => statement.run({ ...plain, map: JSON.stringify(map), choices: JSON.stringify({ sheet, assistant }) }))
}
