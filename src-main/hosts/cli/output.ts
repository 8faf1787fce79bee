import type { WhetstoneEvent } from '../../contract/client'
import type { Failure } from '../../contract/errors'
import type { Progress } from '../../contract/progress'
import { count, duration, escapeControls, oneLine, size } from './text'

export interface Stream {
  write(text: string): unknown
  isTTY?: boolean
  columns?: number
}

/** One stage of a long operation, as the progress bar shows it. */
export interface Status {
  label: string
  /** From 0 to 1, or null while the total is unknown. */
  share: number | null
  detail: string
  secondsLeft: number | null
}

const BAR_WIDTH = 20
const REDRAW_MS = 100
const JSON_PROGRESS_MS = 1000
const LOG_LINE_MS = 10_000

/**
 * Everything that the CLI prints goes through this class, which escapes terminal control characters. Results go to
 * standard output. Progress, warnings and human-readable errors go to standard error.
 */
export class Output {
  private readonly animated: boolean
  private barShown = false
  private shown = { label: '', at: 0 }
  private stage = { label: '', startedAt: 0, startedFrom: 0, done: 0, reportedAt: 0 }

  constructor(
    readonly json: boolean,
    private readonly stdout: Stream = process.stdout,
    private readonly stderr: Stream = process.stderr,
  ) {
    this.animated = stderr.isTTY === true && process.env.TERM !== 'dumb'
  }

  /** Prints an event as one line of JSON, under `--json` only. */
  event(event: string, fields: object): void {
    if (this.json) this.print(`${JSON.stringify({ event, ...fields })}\n`)
  }

  /** Prints an event of the client. Progress is drawn as a bar, and the others appear only under `--json`. */
  report({ event, ...fields }: WhetstoneEvent): void {
    if (event === 'progress') this.progress(fields as Progress)
    else this.event(event, fields)
  }

  result(value: object, summary: () => string): void {
    this.print(`${this.json ? JSON.stringify(value) : summary()}\n`)
  }

  fail(failure: Failure): void {
    if (this.json) this.print(`${JSON.stringify({ error: failure })}\n`)
    else this.note(`Error: ${failure.message}\n${failure.hint}`)
  }

  /** Writes to standard output, with no line break added. */
  print(text: string): void {
    this.clearBar()
    this.stdout.write(escapeControls(text))
  }

  /** Writes a line to standard error, even under `--json`. */
  note(text: string): void {
    this.clearBar()
    this.stderr.write(`${escapeControls(text)}\n`)
  }

  /** Like `note`, but silent under `--json`, whose events carry the same information. */
  tell(text: string): void {
    if (!this.json) this.note(text)
  }

  progress(progress: Progress): void {
    const { label, done, total, unit } = progress
    const now = Date.now()
    // A resumed download starts part of the way through, so speed is measured from the first report.
    if (label !== this.stage.label || done < this.stage.done) {
      this.stage = { label, startedAt: now, startedFrom: done, done, reportedAt: now }
    }
    this.stage.done = done
    if (now - this.stage.reportedAt >= JSON_PROGRESS_MS) {
      this.stage.reportedAt = now
      this.event('progress', progress)
    }

    const seconds = (now - this.stage.startedAt) / 1000
    const speed = (done - this.stage.startedFrom) / seconds
    const amounts = (total === null ? [done] : [done, total]).map((n) => (unit === 'bytes' ? size(n) : count(n)))
    this.status({
      label,
      share: total ? done / total : null,
      detail: total === null && done === 0 ? '' : `${amounts.join(' of ')}${unit === 'bytes' ? '' : ` ${unit}`}`,
      secondsLeft: total && seconds >= 1 && speed > 0 ? (total - done) / speed : null,
    })
  }

  /** Draws a progress bar on a terminal. Elsewhere it logs a line for each new stage, and then one at intervals. */
  status({ label, share, detail, secondsLeft }: Status): void {
    if (this.json) return
    // A stage that comes round again, as scoring does between steps, is timed afresh.
    if (label !== this.stage.label) this.stage.label = ''
    const now = Date.now()
    const recent = now - this.shown.at < (this.animated ? REDRAW_MS : LOG_LINE_MS)
    if (label === this.shown.label && recent && (this.barShown || !this.animated)) return
    this.shown = { label, at: now }

    const facts = secondsLeft === null ? detail : `${detail}, ${duration(secondsLeft)} left`
    if (!this.animated) return this.note(oneLine(facts ? `${label}: ${facts}` : label))
    const filled = Math.round(Math.min(1, Math.max(0, share ?? 0)) * BAR_WIDTH)
    const bar = share === null ? '' : `${'█'.repeat(filled)}${'░'.repeat(BAR_WIDTH - filled)}`
    // A line that wraps cannot be redrawn, so fit it to the terminal, shortening the label first.
    const width = (this.stderr.columns || 80) - 1
    const rest = `${bar} ${facts}`
    this.stderr.write(`\r${oneLine(`${oneLine(label, Math.max(10, width - rest.length - 1))} ${rest}`, width)}\x1b[K`)
    this.barShown = true
  }

  private clearBar(): void {
    if (this.barShown) this.stderr.write('\r\x1b[K')
    this.barShown = false
  }
}
