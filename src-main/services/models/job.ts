/** The state of a call that adds a model or dataset: its progress reports, its lock on the source, and its folders. */
import { mkdir, rm } from 'node:fs/promises'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Quant } from '../../contract/model'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import { sha256OfText } from '../../formats/sha256'
import type { Context } from '../../runtime/context'
import type { Home } from '../../runtime/home'
import { tryLock } from '../../store/lock'

const LOCK_POLL_MS = 100
const REPORT_EVERY_MS = 100

export interface ModelOptions extends Partial<CallContext<Progress>> {
  quant?: Quant | undefined
}

export interface Job extends Context, CallContext<Progress> {
  quant: Quant | undefined
  /** The user has named an mmproj, so no other is to be downloaded or converted. */
  hasOwnMmproj?: boolean
}

export function startJob(context: Context, { quant, signal, report }: ModelOptions): Job {
  let last = { label: '', at: 0 }
  return {
    ...context,
    quant,
    signal: signal ?? new AbortController().signal,
    // Throttled, since a fast download reports thousands of times a second.
    report(progress) {
      const at = performance.now()
      if (progress.label === last.label && progress.done !== progress.total && at - last.at < REPORT_EVERY_MS) return
      last = { label: progress.label, at }
      report?.(progress)
    },
  }
}

/** The paths of a source's lock and working folders. The key ignores case, as do the hub and some file systems. */
export function sourcePaths(home: Home, source: string) {
  return sourcePathsOfKey(home, sha256OfText(source.toLowerCase()).slice(0, 16))
}

export function sourcePathsOfKey(home: Home, key: string) {
  return {
    lock: join(home.locks, `model-${key}.lock`),
    downloads: join(home.downloads, key),
    // Inside the models folder, so that a finished file can be renamed into place even when that folder is a link to
    // another disk.
    staging: join(home.models, `.${key}.partial`),
  }
}

export interface Workspace extends AsyncDisposable {
  /** The download folder. It outlives the job so that a download can resume, and it may not exist yet. */
  downloads: string
  /** A temporary folder that starts empty, and is deleted when the workspace is disposed of. */
  staging: string
}

/** Locks a source and returns its folders. It first waits for any other call, in any host, that holds the lock. */
export async function lockSource({ home, signal, report }: Job, source: string): Promise<Workspace> {
  const { lock, downloads, staging } = sourcePaths(home, source)
  let held: Disposable | null
  while (!(held = tryLock(lock))) {
    report({ label: 'Waiting: this is already being added', done: 0, total: null, unit: 'bytes' })
    await sleep(LOCK_POLL_MS, undefined, { signal })
  }
  const clear = () => rm(staging, { recursive: true, force: true, maxRetries: 3 })
  try {
    // Remove any files that a killed host left behind.
    await clear()
    await mkdir(staging)
  } catch (error) {
    held[Symbol.dispose]()
    throw error
  }
  return { downloads, staging, [Symbol.asyncDispose]: () => clear().finally(() => held[Symbol.dispose]()) }
}
