import { dirname, relative, resolve } from 'node:path'
import { z } from 'zod'
import { Model } from '../contract/model'
import { Mmproj } from '../contract/picture'
import type { Run } from '../contract/run'
import { type TemplateSettings, templateSettingsOf } from '../contract/template-settings'
import { type Database, write } from './database'

/** `managed` and `file_stamp` mean what they do for the model's own file. */
const StoredMmproj = Mmproj.extend({ managed: z.boolean(), file_stamp: z.string() })
export type StoredMmproj = z.infer<typeof StoredMmproj>

export interface StoredModel extends Model {
  mmproj?: StoredMmproj | undefined
  /** Undefined until an mmproj has been looked for, and empty if there is nothing to say. */
  mmproj_note?: string | undefined
  /** The file's size and timestamps. While they are unchanged, the file need not be hashed again. */
  file_stamp: string
  /**
   * A fingerprint of the local files that the model was converted from. Empty for a file that is used as it is and for
   * safetensors from the hub, and 'converted' for a hub GGUF that was quantized after its download.
   */
  source_stamp: string
}

type Row = Omit<StoredModel, 'managed' | 'mmproj' | 'mmproj_note'> & {
  managed: number
  mmproj: string | null
  mmproj_note: string | null
}

/** A managed file's path is stored relative to the home, so that a home can be moved or copied. */
function stored<File extends { path: string; managed: boolean }>(db: Database, file: File): File {
  return file.managed ? { ...file, path: relative(dirname(db.name), file.path) } : file
}

function located<File extends { path: string }>(db: Database, file: File): File {
  return { ...file, path: resolve(dirname(db.name), file.path) }
}

function fromRow(db: Database, { mmproj, mmproj_note, ...row }: Row): StoredModel {
  return {
    ...located(db, { ...row, managed: row.managed === 1 }),
    ...(mmproj !== null && { mmproj: located(db, StoredMmproj.parse(JSON.parse(mmproj))) }),
    ...(mmproj_note !== null && { mmproj_note }),
  }
}

/** Leaves out the fields that only the services need. */
export function publicModel({ mmproj_note, ...model }: StoredModel): Model {
  return Model.parse({ ...model, ...(mmproj_note && { mmproj_note }) })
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
       bytes, sha256, file_stamp, source_stamp, created_at, mmproj, mmproj_note)
     VALUES (:id, :name, :source, :path, :managed, :architecture, :quant, :parameters, :context_length,
       :bytes, :sha256, :file_stamp, :source_stamp, :created_at, :mmproj, :mmproj_note)`,
  )
  const mmproj = model.mmproj ? JSON.stringify(stored(db, model.mmproj)) : null
  const { managed, mmproj_note = null } = model
  write(db, () => save.run({ ...stored(db, model), managed: Number(managed), mmproj, mmproj_note }))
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
