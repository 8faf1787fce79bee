import { execFile } from 'node:child_process'
import { readFile } from 'node:fs/promises'
import { promisify } from 'node:util'

/** Reading a process's memory map stalls it for a moment, and other systems need a program started each time. */
const INTERVAL_MS = process.platform === 'linux' ? 500 : 3000

async function ask(program: string, ...args: string[]): Promise<string> {
  return (await promisify(execFile)(program, args, { windowsHide: true })).stdout
}

/**
 * On Linux, the proportional set size, which splits each shared page among the processes that map it. Elsewhere, the
 * resident size, which counts such a page in each of them, so that a sum errs on the high side.
 */
async function kibibytesOf(pid: number): Promise<number> {
  if (process.platform === 'linux') {
    return Number(/^Pss:\s*(\d+)/m.exec(await readFile(`/proc/${pid}/smaps_rollup`, 'utf8'))?.[1])
  }
  if (process.platform !== 'win32') return Number(await ask('ps', '-o', 'rss=', '-p', String(pid)))
  const row = await ask('tasklist', '/nh', '/fo', 'csv', '/fi', `PID eq ${pid}`)
  return Number(row.split('","')[4]?.replace(/\D/g, ''))
}

/** In megabytes of 2²⁰ bytes, or NaN when the process is gone or the system does not say. */
export async function megabytesOf(pid: number): Promise<number> {
  return (await kibibytesOf(pid).catch(() => NaN)) / 1024
}

/** A process with those that it has started, where the system says which they are. */
export async function familyOf(pid: number): Promise<number[]> {
  const children = await readFile(`/proc/${pid}/task/${pid}/children`, 'utf8').catch(() => '')
  return [pid, ...(await Promise.all((children.match(/\d+/g) ?? []).map(Number).map(familyOf))).flat()]
}

/** Samples the memory of this process, one worker and any that help it, together, and keeps the highest reading. */
export class PeakMemory implements Disposable {
  /** Null until there has been a reading of the host and the worker. */
  megabytes: number | null = null
  private readonly timer = setInterval(() => void this.sample().catch(() => {}), INTERVAL_MS).unref()

  constructor(
    private readonly worker: { pid: number | undefined },
    private readonly onHigher?: (megabytes: number) => void,
    private readonly helpers: () => number[] = () => [],
  ) {}

  async sample(): Promise<number | null> {
    if (this.worker.pid === undefined) return null
    const others = (await Promise.all(this.helpers().map(familyOf))).flat()
    const [host, worker, ...rest] = await Promise.all([process.pid, this.worker.pid, ...others].map(megabytesOf))
    const total = rest.reduce((sum, megabytes) => sum + (megabytes || 0), host! + worker!)
    if (total > (this.megabytes ?? 0)) {
      this.megabytes = Math.ceil(total)
      this.onHigher?.(this.megabytes)
    }
    return this.megabytes
  }

  [Symbol.dispose](): void {
    clearInterval(this.timer)
  }
}
