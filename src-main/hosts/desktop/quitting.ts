/**
 * Asks for confirmation before quitting during training, so that a stray click or key cannot end hours of work. A
 * system shutdown is not confirmed, since nobody may be there to answer.
 */
import { app, type BrowserWindow, dialog, type Event, type MessageBoxOptions, powerMonitor } from 'electron'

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

interface DesktopOptions {
  /** Undefined on macOS, while the app runs with its window closed. */
  window: () => BrowserWindow | undefined
  isTraining: () => boolean
  isMac: boolean
}

/**
 * Installs the confirmation, and returns the function for the menu's Quit item. On macOS an app outlives its window, so
 * the user is asked on quitting. Elsewhere the user is asked on closing the window.
 */
export function guardQuitting({ window, isTraining, isMac }: DesktopOptions): () => void {
  let isConfirmed = false
  function quit(): void {
    isConfirmed = true
    app.quit()
  }
  async function ask(): Promise<void> {
    const parent = window()
    const { response } = await (parent ? dialog.showMessageBox(parent, question) : dialog.showMessageBox(question))
    if (response === 1) quit()
  }
  function confirmFirst(event: Event): void {
    if (isConfirmed || !isTraining()) return
    event.preventDefault()
    void ask()
  }
  /**
   * Delays a shutdown or log-out while the run is saved. `event` is optional only because Electron's type declaration
   * omits it.
   */
  function endWithSession(event?: Event): void {
    if (isTraining()) event?.preventDefault()
    quit()
  }

  powerMonitor.on('shutdown', endWithSession)
  if (isMac) app.on('before-quit', confirmFirst)
  else {
    app.on('before-quit', () => (isConfirmed = true))
    window()?.on('close', confirmFirst)
    window()?.on('query-session-end', (event) => isTraining() && endWithSession(event))
  }
  return () => (isTraining() ? void ask() : quit())
}
