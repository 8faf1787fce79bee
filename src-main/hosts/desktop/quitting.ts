/** A stray click or key must not end hours of training. A quit from the system is not questioned, since nobody may be there. */
import { app, type BrowserWindow, dialog, type MessageBoxOptions } from 'electron'

const question: MessageBoxOptions = {
  type: 'question',
  title: 'Whetstone',
  message: 'Pause training and quit?',
  detail: 'The run is saved, and you can resume it later.',
  buttons: ['Keep training', 'Pause and quit'],
  defaultId: 0,
  cancelId: 0,
  noLink: true,
}

export async function quitIfSure(window: BrowserWindow | undefined, isTraining: boolean): Promise<void> {
  if (isTraining) {
    const { response } = await (window ? dialog.showMessageBox(window, question) : dialog.showMessageBox(question))
    if (response !== 1) return
  }
  app.quit()
}

export function askBeforeClosing(window: BrowserWindow, isTraining: () => boolean): void {
  let quitting = false
  app.on('before-quit', () => (quitting = true))
  window.on('close', (event) => {
    if (quitting || !isTraining()) return
    event.preventDefault()
    void quitIfSure(window, true)
  })
}
