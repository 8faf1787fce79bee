import { BrowserWindow, nativeTheme } from 'electron'
import type { App } from '../../api/app'
import { desktopCalls, type MenuCommand } from '../../contract/hosts'
import { installedPath } from '../../formats/installation'
import { openPageSession, type PageSession } from '../renderer'
import { channel } from './channel'
import { dialogHandlers } from './dialogs'
import { droppedHandlers } from './dropped'
import { pageOrigin } from './page'
import { loadBounds, saveBoundsOnClose } from './window-bounds'

type Command = (command: MenuCommand) => void

/**
 * Handles IPC calls from the window's top frame, and ignores other frames, windows and origins. Returns a function that
 * sends a menu command to the page, and holds it until a page has connected.
 */
function handlePageCalls(services: App, window: BrowserWindow): Command {
  const contents = window.webContents
  const handlers = { ...services.handlers, ...dialogHandlers(window), ...droppedHandlers(services.home) }
  let current: { pageLoad: unknown; session: PageSession } | undefined
  let waiting: MenuCommand | undefined
  const command: Command = (given) => {
    waiting = current ? undefined : given
    if (current) contents.send(channel, current.pageLoad, { type: 'command', command: given })
  }
  const end = () => {
    current?.session.close()
    current = undefined
  }

  contents.ipc.on(channel, ({ senderFrame }, pageLoad: unknown, message: unknown) => {
    if (senderFrame?.parent !== null || senderFrame.origin !== pageOrigin) return
    if (!current || current.pageLoad !== pageLoad) {
      end()
      const session = openPageSession(services, desktopCalls, handlers, (reply) => {
        if (!contents.isDestroyed()) contents.send(channel, pageLoad, reply)
      })
      current = { pageLoad, session }
      if (waiting) command(waiting)
    }
    current.session.receive(message)
  })
  contents.on('render-process-gone', end)
  window.on('closed', end)
  return command
}

/** Opens the app's window. Its size and position are saved in `boundsFile`. */
export function openWindow(services: App, boundsFile: string): { window: BrowserWindow; command: Command } {
  const { maximized, ...bounds } = loadBounds(boundsFile)
  const window = new BrowserWindow({
    title: 'Whetstone',
    icon: installedPath('resources', 'icons', 'icon.png'),
    width: 1240,
    height: 840,
    ...bounds,
    minWidth: 720,
    minHeight: 540,
    // The page's own background, so that the window does not flash while it loads.
    backgroundColor: nativeTheme.shouldUseDarkColors ? '#141516' : '#fafaf9',
    webPreferences: {
      preload: installedPath('out', 'preload', 'preload.cjs'),
      // Set here because `app.enableSandbox` would override the `--no-sandbox` flag, which an AppImage needs on systems
      // without user namespaces.
      sandbox: true,
      contextIsolation: true,
      nodeIntegration: false,
      webviewTag: false,
      // On Windows and Linux the spelling checker downloads its dictionaries from Google.
      spellcheck: false,
    },
  })

  // Block all navigation, such as to a dropped file or link. The app's routing changes only the URL fragment, which
  // does not fire this event.
  window.webContents.on('will-navigate', (event) => event.preventDefault())
  window.webContents.setWindowOpenHandler(() => ({ action: 'deny' }))
  if (maximized) window.maximize()
  saveBoundsOnClose(window, boundsFile)
  const command = handlePageCalls(services, window)
  window.loadURL(`${pageOrigin}/`).catch(console.error)
  return { window, command }
}
