import { type BigIntStats, fstatSync, writeFileSync } from 'node:fs'
import { Socket } from 'node:net'
import { type Failure, toFailure } from '../../contract/errors'
import { identityIn } from '../../runtime/file-identity'
import type { Stream } from './output'

/** These mean that the reader has gone, as `head` does when it has enough. That is not a failure. */
const READER_GONE = ['EPIPE', 'ECONNRESET', 'ENOTCONN']

/** The process's standard output, which remembers why a write to it failed. */
export class StandardOutput implements Stream {
  /** The file that a shell has redirected it to, if any. */
  readonly file: BigIntStats | undefined
  /** Why the output is incomplete. */
  failure: Failure | undefined
  /** Whether the reader has closed the pipe. */
  isReaderGone = false
  /** Whether `file` is one that must not be written to. */
  isRefused = false

  /** `onClosed` is called when no more can be written, so that the command can stop. */
  constructor(private readonly onClosed: () => void) {
    const stats = fstatSync(process.stdout.fd, { bigint: true })
    this.file = stats.isFile() ? stats : undefined
    process.stdout.on('error', (error: Error) => this.close(error))
  }

  /** Whether standard error goes to the same file, as after `2>&1`. */
  get isSharedWithErrors(): boolean {
    return !!this.file && identityIn(this.file) === identityIn(fstatSync(process.stderr.fd, { bigint: true }))
  }

  write(text: string): void {
    if (this.failure || this.isReaderGone || this.isRefused) return
    if (process.stdout instanceof Socket) return void process.stdout.write(text)
    try {
      // Node's own stream for a file ignores a short write, which is how a full disk or a size limit first shows.
      writeFileSync(1, text)
    } catch (error) {
      this.close(error as Error)
    }
  }

  private close(error: NodeJS.ErrnoException): void {
    if (READER_GONE.includes(error.code ?? '')) this.isReaderGone = true
    else {
      const known = toFailure(error)
      const cause: Failure =
        known.code === 'disk_full' || known.code === 'io_error'
          ? known
          : { code: 'io_error', message: `${error.message}.`, hint: 'Check where the output is redirected to.' }
      this.failure ??= {
        ...cause,
        message: `Standard output could not be written, and is incomplete. ${cause.message}`,
      }
    }
    this.onClosed()
  }
}
