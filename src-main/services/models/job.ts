/** One call's work on one source: its progress, its lock and its folders. */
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
}

export function startJob(context: Context, { quant, signal, report }: ModelOptions): Job {
  let last = { label: '', at: 0 }
  return {
    ...context,
    quant,
    signal: signal ?? new AbortController().signal,
    // A fast download makes thousands of reports a second.
    report(progress) {
      const at = performance.now()
      if (progress.label === last.label && progress.done !== progress.total && at - last.at < REPORT_EVERY_MS) return
      last = { label: progress.label, at }
      report?.(progress)
    },
  }
}

/** Where the work on a source is kept. The hub ignores case in names, and so do some disks. */
export function placesOf(home: Home, source: string) {
  return placesOfKey(home, sha256OfText(source.toLowerCase()).slice(0, 16))
}

export function placesOfKey(home: Home, key: string) {
  return {
    lock: join(home.locks, `model-${key}.lock`),
    downloads: join(home.downloads, key),
    // Beside the models, so that a finished file is renamed into place even when that folder links to another disk.
    staging: join(home.models, `.${key}.partial`),
  }
}

export interface Workspace extends AsyncDisposable {
  /** Outlives the job, so that a download can resume. It may not exist yet. */
  downloads: string
  /** Empty at first, and deleted at the end. */
  staging: string
}

/** Waits until no other call, in this host or another, is working on the source. */
export async function claimSource({ home, signal, report }: Job, source: string): Promise<Workspace> {
  const { lock, downloads, staging } = placesOf(home, source)
  let held: Disposable | null
  while (!(held = tryLock(lock))) {
    report({ label: 'Waiting: this is already being added', done: 0, total: null, unit: 'bytes' })
    await sleep(LOCK_POLL_MS, undefined, { signal })
  }
  const clear = () => rm(staging, { recursive: true, force: true, maxRetries: 3 })
  try {
    // A host that was killed leaves its files.
    await clear()
    await mkdir(staging)
  } catch (error) {
    held[Symbol.dispose]()
    throw error
  }
  return { downloads, staging, [Symbol.asyncDispose]: () => clear().finally(() => held[Symbol.dispose]()) }
}
