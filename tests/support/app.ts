import { mkdtempSync, realpathSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { type App, openApp } from '../../src-main/api/app'

/** An empty folder, deleted when it is disposed of. */
export function temporaryFolder(): { path: string } & Disposable {
  const path = realpathSync(mkdtempSync(join(tmpdir(), 'whetstone-test-')))
  return { path, [Symbol.dispose]: () => rmSync(path, { recursive: true, force: true, maxRetries: 5 }) }
}

export interface TestApp extends App, AsyncDisposable {
  /** A folder beside the home, for the test's own files. */
  folder: string
}

/** An app on a new home. Closing it, or `await using`, deletes the home. Its workers run from the build in out/. */
export function openTestApp(): TestApp {
  const folder = temporaryFolder()
  const app = openApp({ home: join(folder.path, 'home') })
  const close = async () => {
    await app.close()
    folder[Symbol.dispose]()
  }
  return { ...app, folder: folder.path, close, [Symbol.asyncDispose]: close }
}
