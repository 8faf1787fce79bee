/** What the desktop does differently while it is training. Runs of other hosts on the same home are not its concern. */
import { app, type BrowserWindow, dialog, powerSaveBlocker } from 'electron'
import { isActive, type Run } from '../../contract/run'
import type { App } from '../../services/app'

/** Keeps the computer awake, though not its screen, for as long as a run started through `services` lasts. */
export function followOwnRuns(opened: App): { services: App; isTraining: () => boolean } {
  const blockers = new Map<string, number>()
  opened.subscribe((event) => {
    if (event.name !== 'run.changed' || isActive(event.run.status)) return
    const blocker = blockers.get(event.run.run)
    if (blocker !== undefined && blockers.delete(event.run.run)) powerSaveBlocker.stop(blocker)
  })
  async function keepAwake(starting: Run | Promise<Run>): Promise<Run> {
    const run = await starting
    if (isActive(run.status)) blockers.set(run.run, powerSaveBlocker.start('prevent-app-suspension'))
    return run
  }
  const handlers: App['handlers'] = {
    ...opened.handlers,
    'runs.start': (input, context) => keepAwake(opened.handlers['runs.start'](input, context)),
    'runs.resume': (input, context) => keepAwake(opened.handlers['runs.resume'](input, context)),
  }
  return {
    services: { ...opened, handlers },
    isTraining: () => blockers.size > 0,
  }
}

/** A stray click must not end hours of training. A quit is not questioned: it may be the system's, with nobody there. */
export function askBeforeClosing(window: BrowserWindow, isTraining: () => boolean): void {
  let quitting = false
  app.on('before-quit', () => (quitting = true))
  const ask = async () => {
    const { response } = await dialog.showMessageBox(window, {
      type: 'question',
      title: 'Whetstone',
      message: 'Pause training and quit?',
      detail: 'The run is saved, and you can resume it later.',
      buttons: ['Keep training', 'Pause and quit'],
      defaultId: 0,
      cancelId: 0,
      noLink: true,
    })
    if (response === 1) app.quit()
  }
  window.on('close', (event) => {
    if (quitting || !isTraining()) return
    event.preventDefault()
    void ask()
  })
}
