/** The replies that have been made for a file so far, kept on disk so that an interrupted call can go on. */
import { closeSync, openSync, writeFileSync } from 'node:fs'
import { appendFile, rm, stat, truncate } from 'node:fs/promises'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { WhetstoneError } from '../../contract/errors'
import { ReplyLine } from '../../contract/workers/predicting'
import type { ReplyScore } from '../../contract/workers/scorer'
import { readRecords } from '../../formats/record-file'
import { sha256OfJson } from '../../formats/sha256'
import type { Home } from '../../runtime/home'
import { scratchLock } from '../../runtime/scratch'
import { tryLock } from '../../store/lock'

/** A journal lies in the scratch folder. Unlike the rest there, it stays when its host is killed. */
export const JOURNAL_NAME = /^predictions-[\da-f]{32}\.jsonl$/

/** A page that reloads repeats its call while the cancelled one is still ending, so a lock is waited for briefly. */
const LOCK_WAIT = { tries: 50, milliseconds: 100 }

async function lock(path: string, signal: AbortSignal): Promise<Disposable> {
  for (let tries = 0; tries < LOCK_WAIT.tries; tries++) {
    const held = tryLock(path)
    if (held) return held
    await sleep(LOCK_WAIT.milliseconds, undefined, { signal })
  }
  const message = 'This file is already being predicted with this model, by another command or window.'
  throw new WhetstoneError('in_use', message, 'Wait for that to end, or stop it and try again.')
}

/** Cuts the file after its last whole line, since a kill or a loss of power may have torn the rest. Returns the count. */
async function keepWholeLines(path: string): Promise<number> {
  await appendFile(path, '', { mode: 0o600 })
  const { size } = await stat(path)
  let [lines, bytes] = [0, 0]
  try {
    for await (const record of readRecords(path)) {
      const end = bytes + Buffer.byteLength(JSON.stringify(record)) + 1
      if (end > size || ReplyLine.safeParse(record).data?.index !== lines) break
      ;[lines, bytes] = [lines + 1, end]
    }
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error
  }
  await truncate(path, bytes)
  return lines
}

/** A reply that a model has written, or a reward model's score, or the reason that there is neither. */
export type Entry = { text: string; confidence: number; ended: boolean } | ReplyScore

export class Journal implements AsyncDisposable {
  private isSpent = false

  private constructor(
    readonly path: string,
    /** The number of replies that it holds. */
    public length: number,
    private readonly file: number,
    private readonly release: (isDeleted: boolean) => Promise<void>,
  ) {}

  /** Opens the journal of `work`, which must describe everything that the replies depend on. */
  static async open(home: Home, work: object, signal: AbortSignal): Promise<Journal> {
    const path = join(home.scratch, `predictions-${sha256OfJson(work).slice(0, 32)}.jsonl`)
    const held = await lock(scratchLock(home, path), signal)
    async function release(isDeleted: boolean): Promise<void> {
      if (isDeleted) await rm(path, { force: true })
      held[Symbol.dispose]()
      if (isDeleted) await rm(scratchLock(home, path), { force: true })
    }
    try {
      return new Journal(path, await keepWholeLines(path), openSync(path, 'a'), release)
    } catch (error) {
      held[Symbol.dispose]()
      throw error
    }
  }

  /** The line goes straight to the system, so that a kill cannot lose it. */
  append(reply: Entry): void {
    writeFileSync(this.file, `${JSON.stringify({ index: this.length, ...reply } satisfies ReplyLine)}\n`)
    this.length++
  }

  /** Has the journal deleted when it is disposed of. Call this once the output is in its place. */
  discard(): void {
    this.isSpent = true
  }

  async [Symbol.asyncDispose](): Promise<void> {
    closeSync(this.file)
    await this.release(this.isSpent || this.length === 0)
  }
}
