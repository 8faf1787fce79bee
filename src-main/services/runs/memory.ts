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

/** Samples the memory of this process and one worker together, and keeps the highest reading. */
export class PeakMemory implements Disposable {
  /** Null until there has been a reading of both. */
  megabytes: number | null = null
  private readonly timer = setInterval(() => void this.sample().catch(() => {}), INTERVAL_MS).unref()

  constructor(
    private readonly worker: { pid: number | undefined },
    private readonly onHigher?: (megabytes: number) => void,
  ) {}

  async sample(): Promise<number | null> {
    if (this.worker.pid === undefined) return null
    const [host, worker] = await Promise.all([megabytesOf(process.pid), megabytesOf(this.worker.pid)])
    if (host + worker > (this.megabytes ?? 0)) {
      this.megabytes = Math.ceil(host + worker)
      this.onHigher?.(this.megabytes)
    }
    return this.megabytes
  }

  [Symbol.dispose](): void {
    clearInterval(this.timer)
  }
}
