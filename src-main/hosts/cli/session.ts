import type { BigIntStats } from 'node:fs'
import { type App, openApp } from '../../api/app'
import { createClient } from '../../api/client/client'
import type { Calls } from '../../contract/channels'
import type { CallOptions, Whetstone } from '../../contract/client'
import { type Failure, toFailure } from '../../contract/errors'
import { Progress } from '../../contract/progress'
import type { Input, Output as Result } from '../../contract/protocol'
import { openHome } from '../../runtime/home'
import { takeLauncher } from '../../runtime/mpi-launcher'
import { checkRedirectionToHome, checkRedirectionToInput, OutputExists } from '../../services/output/guard'
import { blameDatabase } from '../../store/health'
import type { Output } from './output'
import type { StandardOutput } from './standard-output'

/** The state of one CLI command: its output, its abort signal, and the services that it calls. */
export class Session {
  /** Set when the command was started by an MPI launcher. */
  readonly launcher = takeLauncher(process.env)
  /** Whether the command has the flag `--overwrite`, so that a hint may suggest it. */
  canOverwrite = false
  private opened: App | undefined
  private madeClient: Whetstone | undefined

  constructor(
    readonly output: Output,
    /** Aborted by Ctrl-C. */
    readonly signal: AbortSignal,
    private readonly stdout?: Pick<StandardOutput, 'file' | 'isRefused'>,
  ) {}

  /** Opened at first use, so that `--help` creates nothing. */
  get app(): App {
    if (this.opened) return this.opened
    this.guardRedirection((file) => checkRedirectionToHome(openHome(), file))
    const app = openApp({ launcher: this.launcher })
    const call: App['call'] = async (name, input, options) => {
      this.checkNotPrintingTo(input)
      return await app.call(name, input, options)
    }
    return (this.opened = { ...app, call })
  }

  /** The package's own client, which does the work of every command that a program can also ask for. */
  get client(): Whetstone {
    return (this.madeClient ??= createClient(this.app))
  }

  /** The options of a call of the client that shows its progress, and that Ctrl-C cancels. */
  get options(): CallOptions {
    return { signal: this.signal, onEvent: (event) => this.output.report(event) }
  }

  /** Throws when standard output is redirected to a file that `request` reads, as in `data convert x >> x`. */
  checkNotPrintingTo(request: object): void {
    this.guardRedirection((file) => checkRedirectionToInput(this.app.context, file, request))
  }

  /** After a refusal nothing is printed to the file, not even the error. */
  private guardRedirection(check: (file: BigIntStats) => void): void {
    if (!this.stdout?.file) return
    try {
      check(this.stdout.file)
    } catch (error) {
      this.stdout.isRefused ||= toFailure(error).code === 'bad_request'
      throw error
    }
  }

  /** Turns what the command threw into the failure that it reports. */
  explain(error: unknown): Failure {
    const failure = toFailure(this.opened ? blameDatabase(this.opened.context.db, error) : error)
    if (!(error instanceof OutputExists && this.canOverwrite)) return failure
    return { ...failure, hint: 'Choose another name, or pass --overwrite to replace it.' }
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
