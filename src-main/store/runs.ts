import type { Model } from '../contract/model'
import { Evaluation, Run, type Step } from '../contract/run'
import { type Database, write } from './database'

const JSON_COLUMNS = ['recipe', 'progress', 'data', 'before', 'after', 'warnings', 'failure']
const ACTIVE = `status IN ('queued', 'preparing', 'running')`

type Row = Record<string, unknown>

export type RunChanges = Partial<Omit<Run, 'run' | 'recipe' | 'model_id' | 'model_name' | 'created_at'>>

function fromRow(row: Row): Run {
  const decoded = JSON_COLUMNS.map((key) => [key, JSON.parse((row[key] as string | null) ?? 'null')] as const)
  return Run.parse({ ...row, ...Object.fromEntries(decoded), run: row.id, stop_requested: row.stop_requested === 1 })
}

function toColumn(value: unknown): unknown {
  if (typeof value === 'boolean') return Number(value)
  return typeof value === 'object' && value !== null ? JSON.stringify(value) : value
}

export interface NewRun extends Pick<Run, 'run' | 'name' | 'recipe' | 'data' | 'warnings'> {
  model: Pick<Model, 'id' | 'name' | 'sha256'>
}

/** Adds a run to the end of the queue. */
export function insertRun(db: Database, { run, name, recipe, model, data, warnings }: NewRun): void {
  const insert = db.prepare(
    `INSERT INTO runs (id, name, status, recipe, model_id, model_name, model_sha256, data, warnings, created_at)
     VALUES (?, ?, 'queued', ?, ?, ?, ?, ?, ?, ?)`,
  )
  const values = [run, name, recipe, model.id, model.name, model.sha256, data, warnings, new Date().toISOString()]
  write(db, () => insert.run(...values.map(toColumn)))
}

export function updateRun(db: Database, id: string, changes: RunChanges): void {
  const assignments = [...Object.keys(changes).map((key) => `"${key}" = ?`), 'revision = revision + 1']
  const update = db.prepare(`UPDATE runs SET ${assignments.join(', ')} WHERE id = ?`)
  write(db, () => update.run(...Object.values(changes).map(toColumn), id))
}

/** Its metrics and evaluations go with it. */
export function deleteRun(db: Database, id: string): void {
  write(db, () => db.prepare('DELETE FROM runs WHERE id = ?').run(id))
}

export function findRun(db: Database, id: string): Run | undefined {
  const row = db.prepare<[string], Row>('SELECT * FROM runs WHERE id = ?').get(id)
  return row && fromRow(row)
}

/** Newest first. */
export function listRuns(db: Database): Run[] {
  return db.prepare<[], Row>('SELECT * FROM runs ORDER BY position DESC').all().map(fromRow)
}

/** The ids of the runs that have not ended. The first is the one whose turn it is. */
export function listQueue(db: Database): string[] {
  return db.prepare<[], string>(`SELECT id FROM runs WHERE ${ACTIVE} ORDER BY position`).pluck().all()
}

/** How far a run's rows have come. `revision` changes whenever the run does. */
export interface Revision {
  revision: number
  lastStep: number
  lastEvaluation: number
}

export function listRevisions(db: Database): Map<string, Revision> {
  const rows = db.prepare<[], Revision & { id: string }>(
    `SELECT id, revision, steps AS lastStep,
       (SELECT coalesce(max(step), -1) FROM evaluations WHERE run = runs.id) AS lastEvaluation
     FROM runs ORDER BY position`,
  )
  return new Map(rows.all().map(({ id, ...revision }) => [id, revision]))
}

/** The SHA-256 of the model file that the run was trained on. */
export function findModelHash(db: Database, id: string): string | undefined {
  return db.prepare<[string], string>('SELECT model_sha256 FROM runs WHERE id = ?').pluck().get(id)
}

export function insertStep(db: Database, id: string, step: Step): void {
  write(db, () => {
    db.prepare(
      `INSERT INTO metrics (run, step, loss, learning_rate, grad_norm, tokens, seconds)
       VALUES (:id, :step, :loss, :learning_rate, :grad_norm, :tokens, :seconds)`,
    ).run({ id, ...step })
    db.prepare(
      `UPDATE runs SET steps = ?, tokens = tokens + ?, seconds = seconds + ?, progress = NULL, revision = revision + 1
       WHERE id = ?`,
    ).run(step.step, step.tokens, step.seconds, id)
  })
}

export function listSteps(db: Database, id: string, afterStep = 0): Step[] {
  return db
    .prepare<[string, number], Step>(
      `SELECT step, loss, learning_rate, grad_norm, tokens, seconds FROM metrics
       WHERE run = ? AND step > ? ORDER BY step`,
    )
    .all(id, afterStep)
}

export function insertEvaluation(db: Database, id: string, { step, ...score }: Evaluation): void {
  write(db, () => {
    db.prepare('INSERT OR REPLACE INTO evaluations VALUES (?, ?, ?)').run(id, step, JSON.stringify(score))
    updateRun(db, id, step === 0 ? { before: score, progress: null } : { progress: null })
  })
}

export function listEvaluations(db: Database, id: string, afterStep = -1): Evaluation[] {
  return db
    .prepare<[string, number], { step: number; score: string }>(
      'SELECT step, score FROM evaluations WHERE run = ? AND step > ? ORDER BY step',
    )
    .all(id, afterStep)
    .map(({ step, score }) => Evaluation.parse({ ...JSON.parse(score), step }))
}
