/** The desktop host's lifecycle. All that it shows and does sits below it, shared with the web host. */
import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { app, type BrowserWindow, dialog, Menu, powerSaveBlocker } from 'electron'
import { toFailure } from '../../contract/errors'
import { isActive } from '../../contract/run'
import { type App, openApp } from '../../services/app'
import { openHome } from '../../services/home'
import { registerPageScheme, servePage } from './page'
import { openWindow } from './window'

const isMac = process.platform === 'darwin'

/** A computer that is left to train would otherwise go to sleep. Its screen still may. */
function stayAwakeWhileTraining(services: App): void {
  const blockers = new Map<string, number>()
  services.subscribe((event) => {
    if (event.name !== 'run.changed') return
    const { run, status } = event.run
    const blocker = blockers.get(run)
    if (isActive(status)) blockers.set(run, blocker ?? powerSaveBlocker.start('prevent-app-suspension'))
    else if (blocker !== undefined && blockers.delete(run)) powerSaveBlocker.stop(blocker)
  })
}

/** Holds the quit back until a run in progress has stopped and saved its adapter. */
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
  const services = openApp()
  closeBeforeQuitting(services)
  stayAwakeWhileTraining(services)
  servePage()
  const menus = [isMac ? 'appMenu' : 'fileMenu', 'editMenu', 'viewMenu', 'windowMenu'] as const
  Menu.setApplicationMenu(Menu.buildFromTemplate(menus.map((role) => ({ role }))))

  let window: BrowserWindow = openWindow(services)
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
  // On macOS an app outlives its window, and so does a run.
  app.on('window-all-closed', () => isMac || app.quit())
}

// Not awaited: Electron is never ready until this module has finished loading. The box needs it ready on Linux.
start().catch((error: unknown) => app.whenReady().then(() => fail(error)))
