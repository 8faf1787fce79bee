/**
 * Desktop integration during training: sleep prevention, taskbar progress and notifications. It ignores runs that other
 * hosts started on the same home.
 */
import { app, type BrowserWindow, Notification, powerSaveBlocker } from 'electron'
import type { App } from '../../api/app'
import { isActive, type Run } from '../../contract/run'

interface DesktopOptions {
  /** Undefined on macOS, while the app runs with its window closed. */
  window: () => BrowserWindow | undefined
  showRun: (run: string) => void
}

/** The values that `setProgressBar` takes for no progress bar, and for an indeterminate one. */
const BAR = { none: -1, indeterminate: 2 }

/** The notification for a run that has ended. There is none when the user stopped or paused the run. */
function notificationFor({ name, status, failure }: Run): { title: string; body: string } | undefined {
  if (status === 'finished') return { title: `${name} has finished`, body: 'It is ready to try and to export.' }
  return failure ? { title: `${name} has ${status}`, body: failure.message } : undefined
}

/**
 * Wraps the app to track the runs that are started through the returned `services`. While one is active, the computer
 * stays awake (its screen may still sleep) and the taskbar shows its progress.
 */
export function trackOwnRuns(opened: App, desktop: DesktopOptions): { services: App; isTraining: () => boolean } {
  const own = new Map<string, { run: Run; blocker: number }>()
  /** Kept in a variable because a notification that has been garbage-collected no longer handles clicks. */
  let notification: Notification | undefined

  function showProgress(): void {
    const [first] = [...own.values()].map(({ run }) => run)
    const fraction = first?.total_steps ? first.steps / first.total_steps : BAR.indeterminate
    desktop.window()?.setProgressBar(first ? fraction : BAR.none)
  }

  function announce(run: Run): void {
    const content = notificationFor(run)
    if (!content || desktop.window()?.isFocused()) return
    // Bounce the Dock icon too, since macOS shows no notifications from an unsigned app.
    app.dock?.bounce()
    if (!Notification.isSupported()) return
    notification = new Notification(content).on('click', () => desktop.showRun(run.run))
    notification.show()
  }

  opened.subscribe((event) => {
    const tracked = event.name === 'run.changed' && own.get(event.run.run)
    if (!tracked) return
    tracked.run = event.run
    if (!isActive(event.run.status)) {
      own.delete(event.run.run)
      powerSaveBlocker.stop(tracked.blocker)
      announce(event.run)
    }
    showProgress()
  })

  async function track(starting: Run | Promise<Run>): Promise<Run> {
    const run = await starting
    if (isActive(run.status)) own.set(run.run, { run, blocker: powerSaveBlocker.start('prevent-app-suspension') })
    showProgress()
    return run
  }
  const handlers: App['handlers'] = {
    ...opened.handlers,
    'runs.start': (input, context) => track(opened.handlers['runs.start'](input, context)),
    'runs.resume': (input, context) => track(opened.handlers['runs.resume'](input, context)),
  }
  return { services: { ...opened, handlers }, isTraining: () => own.size > 0 }
}
