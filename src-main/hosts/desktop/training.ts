/** What the desktop does differently while it is training. Runs of other hosts on the same home are not its concern. */
import { app, type BrowserWindow, Notification, powerSaveBlocker } from 'electron'
import type { App } from '../../api/app'
import { isActive, type Run } from '../../contract/run'

interface Desk {
  /** Undefined on macOS, while the app runs with its window closed. */
  window: () => BrowserWindow | undefined
  showRun: (run: string) => void
}

/** Electron's values for a taskbar with no bar, and with one that sweeps. */
const BAR = { none: -1, sweeping: 2 }

/** Nothing for an ending that the person asked for. */
function newsOf({ name, status, failure }: Run): { title: string; body: string } | undefined {
  if (status === 'finished') return { title: `${name} has finished`, body: 'It is ready to try and to export.' }
  return failure ? { title: `${name} has ${status}`, body: failure.message } : undefined
}

/** While a run started through `services` lasts, the computer stays awake, though not its screen, and the taskbar shows how far it is. */
export function followOwnRuns(opened: App, desk: Desk): { services: App; isTraining: () => boolean } {
  const own = new Map<string, { run: Run; blocker: number }>()
  /** One that is collected no longer answers a click. */
  let notice: Notification | undefined

  function showProgress(): void {
    const [first] = [...own.values()].map(({ run }) => run)
    const fraction = first?.total_steps ? first.steps / first.total_steps : BAR.sweeping
    desk.window()?.setProgressBar(first ? fraction : BAR.none)
  }

  function announce(run: Run): void {
    const news = newsOf(run)
    if (!news || desk.window()?.isFocused()) return
    // macOS shows no notice from an unsigned app.
    app.dock?.bounce()
    if (!Notification.isSupported()) return
    notice = new Notification(news).on('click', () => desk.showRun(run.run))
    notice.show()
  }

  opened.subscribe((event) => {
    const followed = event.name === 'run.changed' && own.get(event.run.run)
    if (!followed) return
    followed.run = event.run
    if (!isActive(event.run.status)) {
      own.delete(event.run.run)
      powerSaveBlocker.stop(followed.blocker)
      announce(event.run)
    }
    showProgress()
  })

  async function follow(starting: Run | Promise<Run>): Promise<Run> {
    const run = await starting
    if (isActive(run.status)) own.set(run.run, { run, blocker: powerSaveBlocker.start('prevent-app-suspension') })
    showProgress()
    return run
  }
  const handlers: App['handlers'] = {
    ...opened.handlers,
    'runs.start': (input, context) => follow(opened.handlers['runs.start'](input, context)),
    'runs.resume': (input, context) => follow(opened.handlers['runs.resume'](input, context)),
  }
  return { services: { ...opened, handlers }, isTraining: () => own.size > 0 }
}
