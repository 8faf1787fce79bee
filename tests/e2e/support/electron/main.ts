/**
 * A stand-in for the `electron` module of the main process, typed by Electron's own declarations. It has only what
 * the desktop host uses, and it throws where Electron does: at a call made too early or too late.
 */
import { EventEmitter } from 'node:events'
import type * as Electron from 'electron'
import { vi } from 'vitest'
import { installedPath } from '../../../../src-main/formats/installation'
import { prevented, type SchemeHandler, StandInWindow } from './window'

/** Runs the built main bundle on a home folder. */
export async function startMainBundle(home: string, { firstInstance = true, platform = process.platform } = {}) {
  const state = {
    ready: false,
    relaunches: 0,
    exitCode: undefined as number | undefined,
    windows: [] as StandInWindow[],
    standardSchemes: [] as string[],
    schemes: new Map<string, SchemeHandler>(),
    permissionCheck: null as Parameters<Electron.Session['setPermissionCheckHandler']>[0],
    blockers: new Set<number>(),
    errorBoxes: [] as string[],
    questions: [] as string[],
    menu: [] as Electron.MenuItemConstructorOptions[],
    notices: [] as (EventEmitter & { options: Electron.NotificationConstructorOptions })[],
    revealed: [] as string[],
    /** The user's answer to the next dialog: a path or a button's label. Undefined cancels it. */
    answer: undefined as string | undefined,
  }
  const needs = (when: 'before' | 'after', what: string) => {
    if (state.ready !== (when === 'after')) throw new Error(`${what} can only be used ${when} the app is ready.`)
  }
  const takeAnswer = () => {
    const { answer } = state
    state.answer = undefined
    return answer
  }

  const events = new EventEmitter()
  const ready = new Promise<void>((resolve) => events.once('ready', resolve))
  const open = () => state.windows.filter((window) => !window.isDestroyed())
  let quitting = false
  const app = Object.assign(events, {
    whenReady: () => ready,
    relaunch: () => void state.relaunches++,
    setPath: () => needs('before', 'The path of the storage'),
    setAppUserModelId: () => {},
    requestSingleInstanceLock: () => firstInstance,
    quit() {
      if (prevented(events, 'before-quit')) return
      quitting = true
      for (const window of open()) window.close()
      if (open().length > 0) quitting = false
      else if (!prevented(events, 'will-quit')) state.exitCode = 0
    },
    exit: (code = 0) => void (state.exitCode = code),
  } satisfies Partial<Electron.App>)

  class BrowserWindow extends StandInWindow {
    constructor(options: Electron.BrowserWindowConstructorOptions) {
      needs('after', 'BrowserWindow')
      super(options, state.schemes)
      state.windows.push(this)
      // Emit 'window-all-closed' after the host's own 'closed' listeners have run, as Electron does.
      this.on('closed', () => queueMicrotask(() => quitting || open().length > 0 || events.emit('window-all-closed')))
    }
  }

  const powerMonitor = new EventEmitter()
  let lastBlocker = 0
  const electron = {
    app,
    BrowserWindow,
    powerMonitor,
    protocol: {
      registerSchemesAsPrivileged(schemes) {
        needs('before', 'registerSchemesAsPrivileged')
        state.standardSchemes = schemes.filter(({ privileges }) => privileges?.standard).map(({ scheme }) => scheme)
      },
      handle(scheme, handler) {
        needs('after', 'protocol.handle')
        if (!state.standardSchemes.includes(scheme)) throw new Error(`${scheme}: has no origin, so no assets load.`)
        state.schemes.set(scheme, handler)
      },
    } satisfies Partial<Electron.Protocol>,
    session: {
      get defaultSession() {
        needs('after', 'session')
        return {
          setPermissionCheckHandler: (handler) => void (state.permissionCheck = handler),
          setPermissionRequestHandler: () => {},
        } satisfies Partial<Electron.Session>
      },
    },
    dialog: {
      async showOpenDialog() {
        const path = takeAnswer()
        return { canceled: path === undefined, filePaths: path === undefined ? [] : [path] }
      },
      async showSaveDialog() {
        const path = takeAnswer()
        return { canceled: path === undefined, filePath: path ?? '' }
      },
      async showMessageBox(...given: unknown[]) {
        const { message, buttons = [], cancelId = 0 } = given.at(-1) as Electron.MessageBoxOptions
        state.questions.push(message)
        const label = takeAnswer()
        return { response: label === undefined ? cancelId : buttons.indexOf(label), checkboxChecked: false }
      },
      showErrorBox: (title, content) => void state.errorBoxes.push(`${title}\n${content}`),
    } satisfies Partial<Electron.Dialog>,
    shell: { showItemInFolder: (path) => void state.revealed.push(path) } satisfies Partial<Electron.Shell>,
    Menu: {
      buildFromTemplate(template) {
        state.menu = template.flatMap(({ submenu = [] }) => submenu as typeof state.menu)
        return {} as Electron.Menu
      },
      setApplicationMenu: () => {},
    } satisfies Partial<typeof Electron.Menu>,
    Notification: class extends EventEmitter {
      static isSupported = () => true
      constructor(readonly options: Electron.NotificationConstructorOptions) {
        super()
      }
      show = () => void state.notices.push(this)
    },
    screen: {
      getAllDisplays() {
        needs('after', 'screen')
        return [{ workArea: { x: 0, y: 0, width: 1920, height: 1080 } } as Electron.Display]
      },
    } satisfies Partial<Electron.Screen>,
    nativeTheme: { shouldUseDarkColors: false } satisfies Partial<Electron.NativeTheme>,
    powerSaveBlocker: {
      start() {
        state.blockers.add(++lastBlocker)
        return lastBlocker
      },
      stop: (id) => state.blockers.delete(id),
    } satisfies Partial<Electron.PowerSaveBlocker>,
  }

  vi.stubEnv('WHETSTONE_HOME', home)
  vi.resetModules()
  vi.doMock('electron', () => electron)
  // Fake the platform only during the import, when the host reads it. The services then see the real one.
  const real = Object.getOwnPropertyDescriptor(process, 'platform')!
  Object.defineProperty(process, 'platform', { value: platform })
  await import(installedPath('out', 'main', 'desktop.js')).finally(() =>
    Object.defineProperty(process, 'platform', real),
  )
  // Electron emits 'ready' only after its entry module has loaded, so a bundle that awaits `whenReady` at its top level
  // hangs here, as it would in Electron.
  state.ready = true
  events.emit('ready')
  return Object.assign(state, { app, powerMonitor })
}
