/** The entry point and lifecycle of the Electron app. Its renderer and services are shared with the web host. */
import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { app, dialog } from 'electron'
import { type App, openApp } from '../../api/app'
import { toFailure } from '../../contract/errors'
import type { MenuCommand } from '../../contract/hosts'
import { openHome } from '../../runtime/home'
import { setMenu } from './menu'
import { registerPageScheme, servePage } from './page'
import { guardQuitting } from './quitting'
import { adoptShellPath } from './shell-path'
import { trackOwnRuns } from './training'
import { openWindow } from './window'

const isMac = process.platform === 'darwin'

/** Delays quitting until any run in progress has been saved and paused. */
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
  // Put Electron's user data in the home folder, so that browser storage and the single-instance lock are per home.
  const storage = join(openHome().root, 'window')
  mkdirSync(storage, { recursive: true })
  app.setPath('userData', storage)
  if (!app.requestSingleInstanceLock()) return app.quit()

  if (app.isPackaged && process.platform !== 'win32') void adoptShellPath()
  await app.whenReady()
  // Windows shows notifications only from an app whose id matches the one that its installer registered.
  if (process.platform === 'win32') app.setAppUserModelId('app.whetstone.desktop')
  const window = () => (shown.window.isDestroyed() ? undefined : shown.window)
  const { services, isTraining } = trackOwnRuns(openApp(), { window, showRun: (run) => command({ run }) })
  closeBeforeQuitting(services)
  servePage()

  const open = () => openWindow(services, join(storage, 'place.json'))
  let shown = open()
  let quitting = false
  function showWindow(): void {
    if (quitting) return
    if (!window()) shown = open()
    if (shown.window.isMinimized()) shown.window.restore()
    shown.window.focus()
  }
  function command(name: MenuCommand): void {
    showWindow()
    shown.command(name)
  }
  setMenu({ command, quit: guardQuitting({ window, isTraining, isMac }) })
  app.on('will-quit', () => {
    quitting = true
    // The single-instance lock is held until the run has been saved, so a second launch in that time exits at once.
    // Relaunch on its behalf.
    app.once('second-instance', () => app.relaunch())
  })
  app.on('activate', showWindow)
  app.on('second-instance', showWindow)
  app.on('window-all-closed', () => isMac || app.quit())
}

// Not awaited, because Electron does not become ready until this module has finished loading. On Linux, the error
// dialog needs Electron to be ready.
start().catch((error: unknown) => app.whenReady().then(() => fail(error)))
