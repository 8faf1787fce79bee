/** Tells a damaged database from a bug. SQLite has no checksums, so damage may first show as any kind of error. */
import { toFailure, WhetstoneError } from '../contract/errors'
import { type Database, damagedDatabase, toDatabaseError } from './database'
import { listDatasets } from './datasets'
import { listMeasurements } from './measurements'
import { listModels, publicModel } from './models'
import { listRuns } from './runs'
import { sqliteCode } from './sqlite'
import { listTasks } from './tasks'

/** The episodes are too many to parse, so SQLite checks their JSON. */
const BAD_EPISODES = `SELECT 1 FROM episodes WHERE NOT json_valid(opening)
  UNION ALL SELECT 1 FROM turns WHERE NOT json_valid(said) OR NOT json_valid(replaced)`

/** Reads the whole database, and returns the error for its damage, if it has any. */
export function findDamage(db: Database): WhetstoneError | undefined {
  try {
    listModels(db).forEach(publicModel)
    listDatasets(db)
    for (const { run } of listRuns(db)) {
      listMeasurements(db, run)
      listTasks(db, run)
    }
    const isSound = db.pragma('integrity_check(1)', { simple: true }) === 'ok' && !db.prepare(BAD_EPISODES).get()
    return isSound ? undefined : damagedDatabase(db.name)
  } catch (error) {
    const named = toDatabaseError(error, db.name)
    return named instanceof WhetstoneError ? named : damagedDatabase(db.name, error)
  }
}

/** The error to report in place of `error`: one that names the database when that is the cause, or else `error`. */
export function blameDatabase(db: Database, error: unknown): unknown {
  if (error instanceof WhetstoneError || !db.open) return error
  const named = sqliteCode(error) ? toDatabaseError(error, db.name) : error
  return toFailure(named).code === 'internal' ? (findDamage(db) ?? named) : named
}
