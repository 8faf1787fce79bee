import { type App, openApp } from '../../api/app'
import type { Calls } from '../../contract/channels'
import { Progress } from '../../contract/progress'
import type { Input, Output as Result } from '../../contract/protocol'
import { takeLauncher } from '../../runtime/mpi-launcher'
import type { Output } from './output'

/** The state of one CLI command: its output, its abort signal, and the services that it calls. */
export class Session {
  /** Set when the command was started by an MPI launcher. */
  readonly launcher = takeLauncher(process.env)
  private opened: App | undefined

  constructor(
    readonly output: Output,
    /** Aborted by Ctrl-C. */
    readonly signal: AbortSignal,
  ) {}

  /** Opened at first use, so that `--help` creates nothing. */
  get app(): App {
    return (this.opened ??= openApp({ launcher: this.launcher }))
  }

  /** Makes a call, showing its progress. Ctrl-C cancels it. */
  call<Name extends keyof Calls>(name: Name, input: Input<Calls[Name]>): Promise<Result<Calls[Name]>> {
    const onUpdate = (update: unknown) => this.output.progress(Progress.parse(update))
    return this.app.call(name, input, { signal: this.signal, onUpdate })
  }

  /** Calls `listener` on Ctrl-C, or at once if Ctrl-C has already been pressed. */
  onStop(listener: () => void): void {
    if (this.signal.aborted) listener()
    else this.signal.addEventListener('abort', listener, { once: true })
  }

  async close(): Promise<void> {
    await this.opened?.close()
  }
}
