import { type Failure, toFailure } from '@contract/errors'
import type { Progress } from '@contract/progress'
import { Store } from './store'

export type TaskState<Result> =
  | { status: 'idle' }
  | { status: 'working'; progress: Progress | null }
  | { status: 'done'; result: Result }
  | { status: 'failed'; failure: Failure; retry: () => void }

/** It has the shape of a call's options, so that it can be passed on as it is. */
export interface Work {
  signal: AbortSignal
  onUpdate: (progress: Progress) => void
}

/** Long work, such as a download, that goes on while the person looks at another screen. */
export class Task<Result> extends Store<TaskState<Result>> {
  private controller = new AbortController()

  constructor() {
    super({ status: 'idle' })
  }

  /** Cancels any work in progress. `onDone` is not called for work that was cancelled. */
  start(work: (options: Work) => Promise<Result>, onDone?: (result: Result) => void): void {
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

  /** Cancels the work, or forgets its outcome. */
  readonly reset = (): void => {
    this.controller.abort()
    this.set({ status: 'idle' })
  }
}
