/** Timeouts that count only the time that this process was awake, so that suspending a laptop does not trigger them. */
import { WhetstoneError } from '../contract/errors'

const TICK_MS = 100

/** Calls `onTimeout` when `seconds` have passed since the watchdog was created or last renewed. */
export class Watchdog implements Disposable {
  private ticks = 0
  private readonly timer: NodeJS.Timeout

  constructor(seconds: number, onTimeout: () => void) {
    // Count ticks instead of reading the clock: a suspension of any length then counts as one tick.
    this.timer = setInterval(() => {
      if (++this.ticks * TICK_MS < 1000 * seconds) return
      clearInterval(this.timer)
      onTimeout()
    }, TICK_MS)
  }

  renew(): void {
    this.ticks = 0
  }

  [Symbol.dispose](): void {
    clearInterval(this.timer)
  }
}

/** Runs `work` with a timeout. On expiry it aborts the signal passed to `work`, and rejects with `TimedOut`. */
export async function withTimeout<Result>(
  seconds: number,
  subject: string,
  work: (signal: AbortSignal) => Promise<Result> | Result,
): Promise<Result> {
  const controller = new AbortController()
  const timeout = new Promise<never>((_, reject) =>
    controller.signal.addEventListener('abort', () => reject(controller.signal.reason as Error)),
  )
  using _watchdog = new Watchdog(seconds, () => controller.abort(new TimedOut(subject, seconds)))
  return await Promise.race([timeout, work(controller.signal)])
}

export class TimedOut extends WhetstoneError {
  constructor(subject: string, seconds: number) {
    super(
      'environment_failed',
      `${subject} did not answer within ${seconds} s.`,
      'If it is only slow, raise `tool_seconds`.',
    )
  }
}
