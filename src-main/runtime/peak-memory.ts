import { execFile } from 'node:child_process'
import { readFile } from 'node:fs/promises'
import { promisify } from 'node:util'

/**
 * Sampling has a cost: reading smaps briefly stalls the process on Linux, and other systems need a subprocess for each
 * reading.
 */
const INTERVAL_MS = process.platform === 'linux' ? 500 : 3000
/** While the processes' resident size stays within this share of what it was, smaps is not read again. */
const STEADY = 0.005

async function runForOutput(program: string, ...args: string[]): Promise<string> {
  return (await promisify(execFile)(program, args, { windowsHide: true })).stdout
}

/**
 * A process's memory in KiB. On Linux this is the proportional set size (PSS), which splits each shared page among the
 * processes that map it. Elsewhere it is the resident set size (RSS), which counts a shared page in each of them, so a
 * sum over processes errs on the high side.
 */
async function kibibytesOf(pid: number): Promise<number> {
  if (process.platform === 'linux') {
    return Number(/^Pss:\s*(\d+)/m.exec(await readFile(`/proc/${pid}/smaps_rollup`, 'utf8'))?.[1])
  }
  if (process.platform !== 'win32') return Number(await runForOutput('ps', '-o', 'rss=', '-p', String(pid)))
  const row = await runForOutput('tasklist', '/nh', '/fo', 'csv', '/fi', `PID eq ${pid}`)
  return Number(row.split('","')[4]?.replace(/\D/g, ''))
}

/** The pages that some processes have in memory, which Linux reports at no cost. It is NaN on other systems. */
async function residentPages(pids: number[]): Promise<number> {
  const sizes = await Promise.all(pids.map((pid) => readFile(`/proc/${pid}/statm`, 'utf8').catch(() => '')))
  return sizes.reduce((total, text) => total + Number(text.split(' ')[1]), 0)
}

/** A process's memory in MiB, or NaN when the process is gone or the system does not report it. */
export async function processMemoryMb(pid: number): Promise<number> {
  return (await kibibytesOf(pid).catch(() => NaN)) / 1024
}

/** The ids of a process and all its descendants. Without Linux's /proc, only `pid` itself is returned. */
export async function processTree(pid: number): Promise<number[]> {
  const children = await readFile(`/proc/${pid}/task/${pid}/children`, 'utf8').catch(() => '')
  return [pid, ...(await Promise.all((children.match(/\d+/g) ?? []).map(Number).map(processTree))).flat()]
}

/**
 * Tracks the peak combined memory of this host, one worker, and any helpers (such as samplers) with their
 * descendants, by sampling at an interval.
 */
export class PeakMemory implements Disposable {
  /** The peak in MiB. Null until both the host and the worker have been measured. */
  megabytes: number | null = null
  private pagesWhenRead = 0
  private readonly timer = setInterval(() => void this.sample().catch(() => {}), INTERVAL_MS).unref()

  constructor(
    private readonly worker: { pid: number | undefined },
    private readonly onNewPeak?: (megabytes: number) => void,
    private readonly helperPids: () => number[] = () => [],
  ) {}

  async sample(): Promise<number | null> {
    if (this.worker.pid === undefined) return null
    const others = (await Promise.all(this.helperPids().map(processTree))).flat()
    const pids = [process.pid, this.worker.pid, ...others]
    const pages = await residentPages(pids)
    if (Math.abs(pages - this.pagesWhenRead) < STEADY * pages) return this.megabytes
    this.pagesWhenRead = pages
    const [host, worker, ...rest] = await Promise.all(pids.map(processMemoryMb))
    const total = rest.reduce((sum, megabytes) => sum + (megabytes || 0), host! + worker!)
    if (total > (this.megabytes ?? 0)) {
      this.megabytes = Math.ceil(total)
      this.onNewPeak?.(this.megabytes)
    }
    return this.megabytes
  }

  [Symbol.dispose](): void {
    clearInterval(this.timer)
  }
}
