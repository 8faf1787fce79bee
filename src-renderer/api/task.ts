import { type Failure, toFailure } from '@contract/errors'
import type { Progress } from '@contract/progress'
import { Store } from './store'

export type TaskState<Result> =
  | { status: 'idle' }
  | { status: 'working'; progress: Progress | null }
  | { status: 'done'; result: Result }
  | { status: 'failed'; failure: Failure; retry: () => void }

/** What a task passes to its work function. It matches the options of `call`, so it can be forwarded unchanged. */
export interface TaskOptions {
  signal: AbortSignal
  onUpdate: (progress: Progress) => void
}

/** A cancellable long operation, such as a download, that continues while the user is on another screen. */
export class Task<Result> extends Store<TaskState<Result>> {
  private controller = new AbortController()

  constructor() {
    super({ status: 'idle' })
  }

  /** Starts `work`, cancelling any work in progress. `onDone` is not called for work that was cancelled. */
  start(work: (options: TaskOptions) => Promise<Result>, onDone?: (result: Result) => void): void {
    this.controller.abort()
    const { signal } = (this.controller = new AbortController())
    const show = (state: TaskState<Result>) => signal.aborted || this.set(state)
    show({ status: 'working', progress: null })
    work({ signal, onUpdate: (progress) => show({ status: 'working', progress }) }).then(
      (result) => {
        show({ status: 'done', result })
        if (!signal.aborted) onDone?.(result)
      },
      (error) => show({ status: 'failed', failure: toFailure(error), retry: () => this.start(work, onDone) }),
    )
  }

  /** Returns to idle, cancelling the work if it is still running and discarding any result or failure. */
  readonly reset = (): void => {
    this.controller.abort()
    this.set({ status: 'idle' })
  }
}
