import { createRequire } from 'node:module'
import type Sqlite from 'better-sqlite3'
import { WhetstoneError } from '../contract/errors'

export type Database = Sqlite.Database

/** better-sqlite3 13 has binaries for every platform, Electron included, but crashes Node 20. */
const driver = process.versions.node.startsWith('20.') ? 'better-sqlite3-node20' : 'better-sqlite3'

/** SQLite's name for what went wrong, such as `SQLITE_BUSY`, or '' for an error that is not SQLite's. */
export function sqliteCode(error: unknown): string {
  const code = (error as { code?: unknown } | undefined)?.code
  return typeof code === 'string' && code.startsWith('SQLITE_') ? code : ''
}

/** Opens a file, waiting up to `timeout` milliseconds whenever another connection has it locked. */
export function connect(path: string, timeout: number): Database {
  try {
    const Driver = createRequire(import.meta.url)(driver) as typeof Sqlite
    return new Driver(path, { timeout })
  } catch (cause) {
    if (sqliteCode(cause)) throw cause
    throw new WhetstoneError(
      'missing_component',
      `SQLite could not be loaded on Node ${process.versions.node}: ${String(cause).split('\n')[0]}`,
      'Run `npm start` in the Whetstone folder, which installs it for this version of Node.',
      { cause },
    )
  }
}
