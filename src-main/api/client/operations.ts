/** What every call of the client shares: cancelling, events, the errors that it fails with, and closing. */
import { closest } from 'fastest-levenshtein'
import { type Calls, calls } from '../../contract/channels'
import type { CallOptions, WhetstoneEvent } from '../../contract/client'
import { toFailure, WhetstoneError } from '../../contract/errors'
import { Progress } from '../../contract/progress'
import type { Input, Output } from '../../contract/protocol'
import { blameDatabase } from '../../store/health'
import type { App } from '../app'

/** One call of the client, while it is in flight. */
export interface Operation {
  app: App
  /** Aborted when the caller cancels, when its listener throws, and when the client closes. */
  signal: AbortSignal
  isClosing: () => boolean
  emit: (event: WhetstoneEvent) => void
  /** Makes a call whose updates, if it has any, are its progress. */
  call: <Name extends keyof Calls>(name: Name, input: Input<Calls[Name]>) => Promise<Output<Calls[Name]>>
}

/** Refuses a field that nothing would read. A program that was not type-checked may have misspelled it. */
export function checkFields(given: unknown, known: readonly string[], subject: string): void {
  const fields = `Its fields are ${known.join(', ')}.`
  if (typeof given !== 'object' || given === null || Array.isArray(given))
    throw new WhetstoneError('bad_request', `${subject} must be an object.`, fields)
  const stray = Object.entries(given).find(([key, value]) => value !== undefined && !known.includes(key))?.[0]
  if (stray === undefined) return
  const hint = `Did you mean "${closest(stray, known)}"? ${fields}`
  throw new WhetstoneError('bad_request', `${subject} has no field "${stray}".`, hint)
}

export function checkRequest(request: unknown, name: keyof Calls, ...more: string[]): void {
  const { input } = calls[name]
  checkFields(request, [...Object.keys('shape' in input ? input.shape : {}), ...more], 'The request')
}

/** Gives anything thrown one of the command line's codes. */
export function asWhetstoneError(error: unknown): WhetstoneError {
  if (error instanceof WhetstoneError) return error
  const { code, message, hint, questions } = toFailure(error)
  return new WhetstoneError(code, message, hint, { cause: error, questions })
}

export class Operations {
  private readonly running = new Map<AbortController, Promise<unknown>>()
  private closing: Promise<void> | undefined

  constructor(private readonly app: App) {}

  async run<Result>(options: CallOptions, work: (operation: Operation) => Promise<Result>): Promise<Result> {
    if (this.closing) throw new WhetstoneError('cancelled', 'Whetstone has been closed.', 'Open it and try again.')
    checkFields(options, ['signal', 'onEvent'], 'The last argument')
    // The caller's signal is not passed on, since its reason may be anything, and would be reported as a fault.
    const stop = new AbortController()
    const abort = () => stop.abort()
    if (options.signal?.aborted) abort()
    options.signal?.addEventListener('abort', abort)

    // The listener is called from inside the services, which its errors must not reach.
    const thrown: unknown[] = []
    const emit = (event: WhetstoneEvent) => {
      try {
        if (thrown.length === 0) options.onEvent?.(event)
      } catch (error) {
        thrown.push(error)
        abort()
      }
    }
    const { app } = this
    const { signal } = stop
    const onUpdate = (update: unknown) => emit({ event: 'progress', ...Progress.parse(update) })
    const call: Operation['call'] = (name, input) => app.call(name, input, { signal, onUpdate })
    const ended = Promise.allSettled([
      // The work begins only once it is listed as running, so that a listener can close the client.
      Promise.resolve().then(() => work({ app, signal, emit, call, isClosing: () => this.closing !== undefined })),
    ])
    this.running.set(stop, ended)
    const [outcome] = await ended
    this.running.delete(stop)
    options.signal?.removeEventListener('abort', abort)

    if (thrown.length > 0) throw thrown[0]
    if (outcome.status === 'fulfilled') return outcome.value
    throw asWhetstoneError(blameDatabase(app.context.db, outcome.reason))
  }

  /** Cancels what is in flight, and closes the app once none of it needs the database any more. */
  close(): Promise<void> {
    return (this.closing ??= Promise.resolve().then(async () => {
      for (const stop of this.running.keys()) stop.abort()
      await Promise.all(this.running.values())
      await this.app.close()
    }))
  }
}
