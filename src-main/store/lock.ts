import { WhetstoneError } from '../contract/errors'
import { connect, sqliteCode } from './sqlite'

/**
 * Takes an operating-system lock on a file, or returns null when this process or another already holds it. The system
 * releases the lock when its holder dies, however that happens. Node has no file-locking API, so this uses SQLite's,
 * which works on every platform. Nothing else may open the file: on POSIX, closing any descriptor of it drops the
 * process's lock.
 */
export function tryLock(path: string): Disposable | null {
  const db = connect(path, 0)
  try {
    // Nothing is ever written, so there is no need for a journal file beside it.
    db.pragma('journal_mode = MEMORY')
    db.exec('BEGIN EXCLUSIVE')
    return { [Symbol.dispose]: () => void db.close() }
  } catch (error) {
    db.close()
    if (sqliteCode(error).startsWith('SQLITE_BUSY')) return null
    if (!/^SQLITE_(NOTADB|CORRUPT)/.test(sqliteCode(error))) throw error
    const hint = 'Delete it. It holds no data.'
    throw new WhetstoneError('database', `The lock file ${path} is damaged.`, hint, { cause: error })
  }
}
