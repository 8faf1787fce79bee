import { dirname, relative, resolve } from 'node:path'
import { Model } from '../contract/model'
import { Mmproj } from '../contract/picture'
import type { Run } from '../contract/run'
import { type TemplateSettings, templateSettingsOf } from '../contract/template-settings'
import { type Database, write } from './database'

export interface StoredModel extends Model {
  /** The file's size and timestamps. While they are unchanged, the file need not be hashed again. */
  file_stamp: string
  /**
   * A fingerprint of the local files that the model was converted from. Empty for a file that is used as it is and for
   * safetensors from the hub, and 'converted' for a hub GGUF that was quantized after its download.
   */
  source_stamp: string
}

type Row = Omit<StoredModel, 'managed' | 'mmproj'> & { managed: number; mmproj: string | null }

/** A managed file's path is stored relative to the home, so that a home can be moved or copied. */
function fromRow(db: Database, { mmproj, ...row }: Row): StoredModel {
  const located = <File extends { path: string }>(file: File) => ({
    ...file,
    path: resolve(dirname(db.name), file.path),
  })
  const model = located({ ...row, managed: row.managed === 1 })
  return mmproj === null ? model : { ...model, mmproj: located(Mmproj.parse(JSON.parse(mmproj))) }
}

/** Leaves out the fields that only the services need. */
export function publicModel(model: StoredModel): Model {
  return Model.parse(model)
}

/** Newest first. */
export function listModels(db: Database): StoredModel[] {
  const rows = db.prepare<[], Row>('SELECT * FROM models ORDER BY created_at DESC, rowid DESC').all()
  return rows.map((row) => fromRow(db, row))
}

export function findModel(db: Database, id: string): StoredModel | undefined {
  const row = db.prepare<[string], Row>('SELECT * FROM models WHERE id = ?').get(id)
  return row && fromRow(db, row)
}

/** The settings of a run's prompts, for a caller that does not hold its model. */
export function templateSettingsOfRun(db: Database, run: Run): TemplateSettings {
  return templateSettingsOf(run, findModel(db, run.model_id) ?? {})
}

/** Adds the model, or replaces the one with its id. */
export function saveModel(db: Database, model: StoredModel): void {
  const save = db.prepare(
    `INSERT OR REPLACE INTO models (id, name, source, path, managed, architecture, quant, parameters, context_length,
       bytes, sha256, file_stamp, source_stamp, created_at, mmproj)
     VALUES (:id, :name, :source, :path, :managed, :architecture, :quant, :parameters, :context_length,
       :bytes, :sha256, :file_stamp, :source_stamp, :created_at, :mmproj)`,
  )
  const stored = (path: string) => (model.managed ? relative(dirname(db.name), path) : path)
  const mmproj = model.mmproj ? JSON.stringify({ ...model.mmproj, path: stored(model.mmproj.path) }) : null
  write(db, () => save.run({ ...model, path: stored(model.path), managed: Number(model.managed), mmproj }))
}

export function setFileStamp(db: Database, id: string, stamp: string): void {
  write(db, () => db.prepare('UPDATE models SET file_stamp = ? WHERE id = ?').run(stamp, id))
}

export function deleteModel(db: Database, id: string): void {
  write(db, () => db.prepare('DELETE FROM models WHERE id = ?').run(id))
}

/** The runs that need the model: those that have not ended, and those whose adapter is of no use without it. */
export function listRunsUsing(db: Database, id: string): string[] {
  const query = `SELECT id FROM runs
    WHERE model_id = ? AND (status IN ('queued', 'preparing', 'running') OR checkpoint IS NOT NULL) ORDER BY position`
  return db.prepare<[string], string>(query).pluck().all(id)
}
