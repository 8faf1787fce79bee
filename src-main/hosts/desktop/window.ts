import { BrowserWindow, nativeTheme } from 'electron'
import type { App } from '../../api/app'
import { desktopCalls, type MenuCommand } from '../../contract/hosts'
import { installedPath } from '../../formats/installation'
import { openPageSession, type PageSession } from '../renderer'
import { channel } from './channel'
import { dialogHandlers } from './dialogs'
import { pageOrigin } from './page'
import { lastPlace, rememberPlace } from './place'

type Command = (command: MenuCommand) => void

/** Answers the window's own page, and no other frame, window or origin. A command waits until there is a page. */
function answerPage(services: App, window: BrowserWindow): Command {
  const contents = window.webContents
  const handlers = { ...services.handlers, ...dialogHandlers(window) }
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

/** `placeFile` keeps its size and position. */
export function openWindow(services: App, placeFile: string): { window: BrowserWindow; command: Command } {
  const { maximized, ...bounds } = lastPlace(placeFile)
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
      // Not `app.enableSandbox`, which would undo the flag that an AppImage needs where user namespaces are off.
      sandbox: true,
      contextIsolation: true,
      nodeIntegration: false,
      webviewTag: false,
      // On Windows and Linux the spelling checker downloads its dictionaries from Google.
      spellcheck: false,
    },
  })

  // The page moves between screens by its fragment, which is no navigation. A dropped file or link would be one.
  window.webContents.on('will-navigate', (event) => event.preventDefault())
  window.webContents.setWindowOpenHandler(() => ({ action: 'deny' }))
  if (maximized) window.maximize()
  rememberPlace(window, placeFile)
  const command = answerPage(services, window)
  window.loadURL(`${pageOrigin}/`).catch(console.error)
  return { window, command }
}
