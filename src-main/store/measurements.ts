/** Stores what a run measures: the metrics of each step, held-out evaluations and sample replies. */
import { Evaluation, type Measurements, Sampling, Step } from '../contract/run'
import { type Database, write } from './database'
import { updateRun } from './runs'

/** For each table, the last step that a reader has already seen. */
export type Cursor = Record<keyof Measurements, number>

export const START_CURSOR: Cursor = { metrics: 0, evaluations: -1, samples: -1 }

export function insertStep(db: Database, id: string, taken: Step): void {
  const { step, loss, learning_rate, grad_norm, tokens, seconds, ...measures } = taken
  const values = [id, step, loss, learning_rate, grad_norm, tokens, seconds, JSON.stringify(measures)]
  write(db, () => {
    db.prepare('INSERT INTO metrics VALUES (?, ?, ?, ?, ?, ?, ?, ?)').run(...values)
    db.prepare(
      `UPDATE runs SET steps = ?, tokens = tokens + ?, seconds = seconds + ?, progress = NULL, revision = revision + 1
       WHERE id = ?`,
    ).run(step, tokens, seconds, id)
  })
}

export function insertEvaluation(db: Database, id: string, { step, ...score }: Evaluation): void {
  write(db, () => {
    db.prepare('INSERT OR REPLACE INTO evaluations VALUES (?, ?, ?)').run(id, step, JSON.stringify(score))
    updateRun(db, id, step === 0 ? { before: score, progress: null } : { progress: null })
  })
}

export function insertSampling(db: Database, id: string, { step, replies }: Sampling): void {
  write(db, () => {
    db.prepare('INSERT OR REPLACE INTO samples VALUES (?, ?, ?)').run(id, step, JSON.stringify(replies))
    updateRun(db, id, {})
  })
}

/** Downsamples a long series. Up to step `upTo`, only steps 1, 1 + `every`, ... are kept. Later steps are all kept. */
export interface Downsampling {
  every: number
  upTo: number
}

function rowsAfter<Json extends string>(
  db: Database,
  table: keyof Measurements,
  id: string,
  step: number,
  downsampling?: Downsampling,
) {
  const query = `SELECT * FROM ${table} WHERE run = :id AND step > :step AND (step > :upTo OR (step - 1) % :every = 0) ORDER BY step`
  return db
    .prepare<[object], { step: number } & Record<Json, string>>(query)
    .all({ id, step, every: 1, upTo: 0, ...downsampling })
}

export function listEvaluations(db: Database, id: string, after = START_CURSOR.evaluations): Evaluation[] {
  const rows = rowsAfter<'score'>(db, 'evaluations', id, after)
  return rows.map(({ step, score }) => Evaluation.parse({ ...JSON.parse(score), step }))
}

export function listMeasurements(
  db: Database,
  id: string,
  after = START_CURSOR,
  downsampling?: Downsampling,
): Measurements {
  return {
    metrics: rowsAfter<'measures'>(db, 'metrics', id, after.metrics, downsampling).map((row) =>
      Step.parse({ ...row, ...JSON.parse(row.measures) }),
    ),
    evaluations: listEvaluations(db, id, after.evaluations),
    samples: rowsAfter<'replies'>(db, 'samples', id, after.samples).map(({ step, replies }) =>
      Sampling.parse({ step, replies: JSON.parse(replies) as unknown }),
    ),
  }
}

/**
 * Deletes the metrics and samples after `step` and the evaluations after `evaluationStep`, and recomputes the run's
 * totals. Evaluations have their own limit because stopping a run adds one outside the schedule.
 */
export function rewindMeasurements(db: Database, id: string, step: number, evaluationStep: number): void {
  write(db, () => {
    for (const table of Object.keys(START_CURSOR))
      db.prepare(`DELETE FROM ${table} WHERE run = ? AND step > ?`).run(
        id,
        table === 'evaluations' ? evaluationStep : step,
      )
    db.prepare(
      `UPDATE runs SET steps = :step,
         (tokens, seconds) = (SELECT coalesce(sum(tokens), 0), total(seconds) FROM metrics WHERE run = :id)
       WHERE id = :id`,
    ).run({ id, step })
  })
}

/** A run's latest step in each table, and its `revision`, which increases with every change to the run. */
export interface Revision extends Cursor {
  revision: number
  /** The step that each resume started from, as in `Run.resumes`. */
  resumes: number[]
}

export function listRevisions(db: Database): Map<string, Revision> {
  const latest = (table: string) => `(SELECT coalesce(max(step), -1) FROM ${table} WHERE run = runs.id) AS ${table}`
  const rows = db.prepare<[], Omit<Revision, 'resumes'> & { id: string; resumes: string }>(
    `SELECT id, revision, resumes, steps AS metrics, ${latest('evaluations')}, ${latest('samples')}
     FROM runs ORDER BY position`,
  )
  return new Map(
    rows.all().map(({ id, resumes, ...rest }) => [id, { ...rest, resumes: JSON.parse(resumes) as number[] }]),
  )
}
