/** The desktop host's lifecycle. All that it shows and does sits below it, shared with the web host. */
import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { app, type BrowserWindow, dialog, Menu } from 'electron'
import { toFailure } from '../../contract/errors'
import { type App, openApp } from '../../services/app'
import { openHome } from '../../services/home'
import { registerPageScheme, servePage } from './page'
import { askBeforeClosing, followOwnRuns } from './training'
import { openWindow } from './window'

const isMac = process.platform === 'darwin'

/** Holds the quit back until a run in progress has been saved and paused. */
function closeBeforeQuitting(services: App): void {
  app.on('will-quit', (event) => {
    event.preventDefault()
    services.close().then(() => app.exit(0), fail)
  })
}

function fail(error: unknown): void {
  const { message, hint } = toFailure(error)
  dialog.showErrorBox('Whetstone cannot go on', `${message}\n\n${hint}`)
  app.exit(1)
}

async function start(): Promise<void> {
  // Everything before the first `await` has to happen before Electron is ready.
  registerPageScheme()
  app.enableSandbox()
  // The window's storage, and the lock that allows one window, then belong to the home folder like all else.
  const storage = join(openHome().root, 'window')
  mkdirSync(storage, { recursive: true })
  app.setPath('userData', storage)
  if (!app.requestSingleInstanceLock()) return app.quit()

  await app.whenReady()
  const { services, isTraining } = followOwnRuns(openApp())
  closeBeforeQuitting(services)
  servePage()
  const menus = [isMac ? 'appMenu' : 'fileMenu', 'editMenu', 'viewMenu', 'windowMenu'] as const
  Menu.setApplicationMenu(Menu.buildFromTemplate(menus.map((role) => ({ role }))))

  let window: BrowserWindow = openWindow(services)
  // On macOS an app outlives its window, and so does a run.
  if (!isMac) askBeforeClosing(window, isTraining)
  let quitting = false
  const showWindow = () => {
    if (quitting) return
    if (window.isDestroyed()) window = openWindow(services)
    if (window.isMinimized()) window.restore()
    window.focus()
  }
  app.on('will-quit', () => (quitting = true))
  app.on('activate', showWindow)
  app.on('second-instance', showWindow)
  app.on('window-all-closed', () => isMac || app.quit())
}

// Not awaited: Electron is never ready until this module has finished loading. The box needs it ready on Linux.
start().catch((error: unknown) => app.whenReady().then(() => fail(error)))
