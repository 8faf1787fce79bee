/** Time limits that count only the time that this process was awake, so that a closed lid makes nothing time out. */
import { WhetstoneError } from '../contract/errors'

const TICK_MS = 100

/** Calls `onOver` once `seconds` have passed since it was made or last renewed. */
export class Watchdog implements Disposable {
  private ticks = 0
  private readonly timer: NodeJS.Timeout

  constructor(seconds: number, onOver: () => void) {
    // However long a pause was, it ends in one tick.
    this.timer = setInterval(() => {
      if (++this.ticks * TICK_MS < 1000 * seconds) return
      clearInterval(this.timer)
      onOver()
    }, TICK_MS)
  }

  renew(): void {
    this.ticks = 0
  }

  [Symbol.dispose](): void {
    clearInterval(this.timer)
  }
}

/** Fails when `work` takes too long, and aborts the signal that it was given. */
export async function within<Result>(
  seconds: number,
  subject: string,
  work: (signal: AbortSignal) => Promise<Result> | Result,
): Promise<Result> {
  const controller = new AbortController()
  const over = new Promise<never>((_, reject) =>
    controller.signal.addEventListener('abort', () => reject(controller.signal.reason as Error)),
  )
  using _watchdog = new Watchdog(seconds, () => controller.abort(new TimedOut(subject, seconds)))
  return await Promise.race([over, work(controller.signal)])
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
