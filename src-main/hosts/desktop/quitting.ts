/** A stray click or key must not end hours of training. A quit from the system is not questioned, since nobody may be there. */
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

interface Desk {
  /** Undefined on macOS, while the app runs with its window closed. */
  window: () => BrowserWindow | undefined
  isTraining: () => boolean
  isMac: boolean
}

/** Gives the menu's way to quit. On macOS an app outlives its window, so the question is at the quit. Elsewhere it is at the close. */
export function guardQuitting({ window, isTraining, isMac }: Desk): () => void {
  let isSettled = false
  function quit(): void {
    isSettled = true
    app.quit()
  }
  async function ask(): Promise<void> {
    const parent = window()
    const { response } = await (parent ? dialog.showMessageBox(parent, question) : dialog.showMessageBox(question))
    if (response === 1) quit()
  }
  function holdBack(event: Event): void {
    if (isSettled || !isTraining()) return
    event.preventDefault()
    void ask()
  }
  /** The system waits while the run is saved. Electron's declaration leaves out the event that it passes. */
  function endWithSession(event?: Event): void {
    if (isTraining()) event?.preventDefault()
    quit()
  }

  powerMonitor.on('shutdown', endWithSession)
  if (isMac) app.on('before-quit', holdBack)
  else {
    app.on('before-quit', () => (isSettled = true))
    window()?.on('close', holdBack)
    window()?.on('query-session-end', (event) => isTraining() && endWithSession(event))
  }
  return () => (isTraining() ? void ask() : quit())
}
