import { existsSync, renameSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { WhetstoneError } from '../contract/errors'
import { completerCalls } from '../contract/workers/completer'
import { classifierCalls } from '../contract/workers/classifier'
import { converterCalls } from '../contract/workers/converter'
import { environmentCalls } from '../contract/workers/environment'
import { forecasterCalls } from '../contract/workers/forecaster'
import { gridCalls } from '../contract/workers/grids'
import { metricCalls } from '../contract/workers/metric'
import { followerCalls } from '../contract/workers/ranks'
import { readerCalls } from '../contract/workers/reader'
import { samplerCalls } from '../contract/workers/sampler'
import { scorerCalls } from '../contract/workers/scorer'
import { trainerCalls } from '../contract/workers/trainer'
import { installedPath } from '../formats/installation'
import { PICTURES_VARIABLE } from '../formats/picture-folder'
import { countCores } from './cores'
import type { Home } from './home'
import { type Launcher, shareOfCores } from './mpi-launcher'
import { type Launch, Worker } from './worker'

/** The calls that each kind of worker answers. Its entry point is `workers/<name>.worker.ts`. */
const workers = {
  classifier: classifierCalls,
  completer: completerCalls,
  converter: converterCalls,
  environment: environmentCalls,
  follower: followerCalls,
  forecaster: forecasterCalls,
  grids: gridCalls,
  metric: metricCalls,
  reader: readerCalls,
  sampler: samplerCalls,
  scorer: scorerCalls,
  trainer: trainerCalls,
}

const launchOptions: Partial<Record<WorkerName, Pick<Launch, 'env' | 'flags' | 'ownProcessGroup'>>> = {
  environment: { ownProcessGroup: true },
  metric: { ownProcessGroup: true },
  // A fixed mmap threshold makes glibc return an adapter's memory to the system when the adapter is swapped out.
  sampler: { env: { MALLOC_MMAP_THRESHOLD_: String(2 ** 20) } },
  // By default V8's young generation would grow to 48 MB with the short-lived objects of compute graphs.
  trainer: { flags: ['--max-semi-space-size=2'] },
  classifier: { flags: ['--max-semi-space-size=2'] },
  scorer: { flags: ['--max-semi-space-size=2'] },
}

export type WorkerName = keyof typeof workers
export type WorkerOf<Name extends WorkerName> = Worker<(typeof workers)[Name]>

const LOG_LIMIT_BYTES = 4 * 2 ** 20

/** Starts the worker processes of one host, shares the cores among them, and ends them when the host closes. */
export class Supervisor implements AsyncDisposable {
  private readonly live = new Map<AsyncDisposable & { pid: number | undefined }, WorkerName>()
  private coreCount: number | undefined
  private claimed = 0
  private closed = false

  constructor(
    private readonly folders: Pick<Home, 'logs' | 'pictures'>,
    readonly launcher?: Launcher,
  ) {}

  /** The physical cores that this process may use. */
  get cores(): number {
    return (this.coreCount ??=
      this.launcher && !process.env.WHETSTONE_THREADS ? shareOfCores(countCores(), this.launcher) : countCores())
  }

  /** The thread count for new work: the cores that training has not claimed, and at least one. */
  get threads(): number {
    return Math.max(1, this.cores - this.claimed)
  }

  /** Reserves `count` cores, which `threads` leaves out until the result is disposed of. */
  claim(count: number): Disposable {
    this.claimed += count
    return { [Symbol.dispose]: () => void (this.claimed -= count) }
  }

  /**
   * Starts a worker, which the caller must dispose of. Its output goes to `log`, or else to `<name>.log` in the logs
   * folder. With `asRank`, it inherits the MPI launcher's variables and descriptor, so that it can join MPI.
   */
  start<Name extends WorkerName>(
    name: Name,
    {
      log,
      heartbeatTimeoutSeconds,
      asRank,
    }: { log?: string | undefined; heartbeatTimeoutSeconds?: number; asRank?: boolean } = {},
  ): WorkerOf<Name> {
    if (this.closed) throw new WhetstoneError('cancelled', 'Whetstone is closing.', 'Open it and try again.')
    const { env, descriptor } = { ...(asRank && this.launcher) }
    const worker = new Worker(workers[name], {
      ...launchOptions[name],
      descriptor,
      ...(env && { env: { ...env, ...(descriptor !== undefined && { PMI_FD: '4' }) } }),
      fixedEnv: { [PICTURES_VARIABLE]: this.folders.pictures },
      name,
      heartbeatTimeoutSeconds,
      node: findNode(),
      script: installedPath('out', 'main', `${name}.worker.js`),
      log: log ?? rotate(join(this.folders.logs, `${name}.log`)),
    })
    this.live.set(worker, name)
    void worker.ended.then(() => this.live.delete(worker))
    return worker
  }

  /** The process ids of the living workers of one kind. */
  pids(name: WorkerName): number[] {
    return [...this.live].flatMap(([{ pid }, kind]) => (kind === name && pid !== undefined ? [pid] : []))
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.closed = true
    await Promise.all([...this.live.keys()].map(async (worker) => worker[Symbol.asyncDispose]()))
  }
}

/**
 * The Node executable that workers run on. Electron's runtime crashes on large allocations, so the packaged app ships
 * its own Node.
 */
function findNode(): string {
  if (process.env.WHETSTONE_NODE) return process.env.WHETSTONE_NODE
  if (!process.versions.electron) return process.execPath
  const bundled = installedPath('..', 'runtime', process.platform === 'win32' ? 'node.exe' : 'node')
  return existsSync(bundled) ? bundled : 'node'
}

function rotate(log: string): string {
  try {
    if (statSync(log).size > LOG_LIMIT_BYTES) renameSync(log, `${log}.old`)
  } catch {
    // There is no log yet, or another host has it open.
  }
  return log
}
