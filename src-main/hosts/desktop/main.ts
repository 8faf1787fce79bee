/** The desktop host's lifecycle. All that it shows and does sits below it, shared with the web host. */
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
import { followOwnRuns } from './training'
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
  // The window's storage, and the lock that allows one window, then belong to the home folder like all else.
  const storage = join(openHome().root, 'window')
  mkdirSync(storage, { recursive: true })
  app.setPath('userData', storage)
  if (!app.requestSingleInstanceLock()) return app.quit()

  if (app.isPackaged && process.platform !== 'win32') void adoptShellPath()
  await app.whenReady()
  // Windows shows a notice only from an app with the id that its installer gave it.
  if (process.platform === 'win32') app.setAppUserModelId('app.whetstone.desktop')
  const window = () => (shown.window.isDestroyed() ? undefined : shown.window)
  const { services, isTraining } = followOwnRuns(openApp(), { window, showRun: (run) => command({ run }) })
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
    // The lock is held until a run has been saved, so a start meanwhile would come to nothing.
    app.once('second-instance', () => app.relaunch())
  })
  app.on('activate', showWindow)
  app.on('second-instance', showWindow)
  app.on('window-all-closed', () => isMac || app.quit())
}

// Not awaited: Electron is never ready until this module has finished loading. The box needs it ready on Linux.
start().catch((error: unknown) => app.whenReady().then(() => fail(error)))
