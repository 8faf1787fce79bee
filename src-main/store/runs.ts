import type { Model } from '../contract/model'
import { disabledBy } from '../contract/recipe-rules'
import { Run } from '../contract/run'
import type { TaskSpec } from '../contract/task'
import { type Database, write } from './database'

const JSON_COLUMNS = [
  'recipe',
  'roles',
  'reward_scale',
  'progress',
  'data',
  'before',
  'after',
  'baselines',
  'checkpoints',
  'resumes',
  'warnings',
  'failure',
]
const ACTIVE = `status IN ('queued', 'preparing', 'running')`
const SELECT = `SELECT *, (SELECT json_group_array(step ORDER BY step) FROM checkpoints WHERE run = runs.id) AS checkpoints
  FROM runs`

type Row = Record<string, unknown>

/** The status that a run has been asked to end with. */
export type Ending = 'stopped' | 'paused'

type Fixed = 'run' | 'recipe' | 'model_id' | 'model_name' | 'roles' | 'created_at' | 'legacy_prompts'
export type RunChanges = Partial<Omit<Run, Fixed | 'checkpoints' | 'stop_requested'> & { ending: Ending | null }>

function fromRow(row: Row): Run {
  const decoded = JSON_COLUMNS.map((key) => [key, JSON.parse((row[key] as string | null) ?? 'null')] as const)
  const fields = Object.fromEntries(decoded) as { recipe: Row }
  // A recipe that was stored without this key was trained with the model's default template, and keeps its prompts.
  if (!disabledBy('tool_template', fields.recipe)) fields.recipe.tool_template ??= false
  // Nor were its rows varied.
  if (!disabledBy('augment', fields.recipe)) fields.recipe.augment ??= false
  // Nor did its pictures lose tokens.
  if (fields.recipe.image_size && !disabledBy('picture_dropout', fields.recipe)) fields.recipe.picture_dropout ??= 0
  const legacy = !('thinking' in fields.recipe) && { legacy_prompts: true }
  return Run.parse({ ...row, ...fields, ...legacy, run: row.id, stop_requested: row.ending !== null })
}

function toColumn(value: unknown): unknown {
  return typeof value === 'object' && value !== null ? JSON.stringify(value) : value
}

export interface NewRun extends Pick<Run, 'run' | 'name' | 'status' | 'recipe' | 'data' | 'warnings' | 'peak_mb'> {
  model: Pick<Model, 'id' | 'name' | 'sha256' | 'mmproj'>
  roles?: Run['roles']
  data_sha256: string
  created_at?: string
  task?: Pick<TaskSpec, 'kind'> | null | undefined
}

/** Adds a run at the back of the queue. */
export function insertRun(db: Database, { run, model, created_at = new Date().toISOString(), ...given }: NewRun): void {
  const insert = db.prepare(
    `INSERT INTO runs (id, model_id, model_name, model_sha256, mmproj_sha256, created_at, name, status, recipe, data, data_sha256, warnings, peak_mb, task, roles)
     VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
  )
  const { name, status, recipe, data, data_sha256, warnings, peak_mb, task, roles = [] } = given
  const rest = [name, status, recipe, data, data_sha256, warnings, peak_mb, task?.kind ?? null, roles].map(toColumn)
  write(db, () =>
    insert.run(run, model.id, model.name, model.sha256, model.mmproj?.sha256 ?? null, created_at, ...rest),
  )
}

export function updateRun(db: Database, id: string, changes: RunChanges): void {
  const assignments = [...Object.keys(changes).map((key) => `"${key}" = ?`), 'revision = revision + 1']
  const update = db.prepare(`UPDATE runs SET ${assignments.join(', ')} WHERE id = ?`)
  write(db, () => update.run(...Object.values(changes).map(toColumn), id))
}

/** Puts a number in place of `learning_rate: auto`. Checkpoints hash the recipe, so call it before there are any. */
export function settleRate(db: Database, id: string, rate: number): void {
  const query = `UPDATE runs SET recipe = json_set(recipe, '$.learning_rate', ?), revision = revision + 1 WHERE id = ?`
  write(db, () => db.prepare(query).run(rate, id))
}

export function addWarning(db: Database, id: string, message: string): void {
  write(db, () => updateRun(db, id, { warnings: [...new Set([...findRun(db, id)!.warnings, message])] }))
}

/** Puts a run that has ended at the back of the queue. */
export function requeueRun(db: Database, id: string): void {
  write(db, () => {
    db.prepare('UPDATE runs SET position = (SELECT max(position) + 1 FROM runs) WHERE id = ?').run(id)
    updateRun(db, id, { status: 'queued', ending: null, failure: null, after: null, baselines: [], ended_at: null })
  })
}

/** Deletes the run's row. Its measurement and checkpoint rows are deleted by cascade. */
export function deleteRun(db: Database, id: string): void {
  write(db, () => db.prepare('DELETE FROM runs WHERE id = ?').run(id))
}

export function findRun(db: Database, id: string): Run | undefined {
  const row = db.prepare<[string], Row>(`${SELECT} WHERE id = ?`).get(id)
  return row && fromRow(row)
}

/** The most recently queued first. */
export function listRuns(db: Database): Run[] {
  return db.prepare<[], Row>(`${SELECT} ORDER BY position DESC`).all().map(fromRow)
}

export function listRunIds(db: Database): string[] {
  return db.prepare<[], string>('SELECT id FROM runs').pluck().all()
}

/** The ids of the runs that have not ended, in queue order. Only the first may train. */
export function listQueue(db: Database): string[] {
  return db.prepare<[], string>(`SELECT id FROM runs WHERE ${ACTIVE} ORDER BY position`).pluck().all()
}

export function findEnding(db: Database, id: string): Ending | null {
  return db.prepare<[string], Ending | null>('SELECT ending FROM runs WHERE id = ?').pluck().get(id) ?? null
}

/** What the run was started with: the SHA-256 of its model, any mmproj and its data, and its recipe as it was stored. */
export function findOrigin(
  db: Database,
  id: string,
): { model: string; mmproj: string | null; data: string; recipe: string } {
  const query =
    'SELECT model_sha256 AS model, mmproj_sha256 AS mmproj, data_sha256 AS data, recipe FROM runs WHERE id = ?'
  return db.prepare<[string], ReturnType<typeof findOrigin>>(query).get(id)!
}
