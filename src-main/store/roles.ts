/** Finds the runs that have given a role, such as that of the teacher, to a model or to another run. */
import type { Role } from '../contract/roles'
import type { Database } from './database'

/** `run` is the run that depends on the weights, and `step` is their checkpoint, if they are a run's. */
export interface Dependant {
  run: string
  role: Role
  step: number | null
}

/** Lists the uses of a run's checkpoints, or of a model's file, in any role. The oldest comes first. */
export function listDependants(db: Database, kind: 'run' | 'model_id', id: string): Dependant[] {
  const query = `SELECT runs.id AS run, used.value ->> 'role' AS role, used.value ->> 'step' AS step
    FROM runs, json_each(runs.roles) AS used WHERE used.value ->> ? = ? ORDER BY position`
  return db.prepare<[string, string], Dependant>(query).all(kind, id)
}

/** The steps of a run's checkpoints that other runs depend on. */
export function listNeededSteps(db: Database, run: string): number[] {
  return listDependants(db, 'run', run).map(({ step }) => step!)
}
