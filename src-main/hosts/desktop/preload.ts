/** Runs in the sandboxed renderer before the page does. It hands the page three functions, and no Electron object. */
import { contextBridge, ipcRenderer, webUtils } from 'electron'
import type { DesktopBridge } from '../../contract/hosts'
import { channel } from './channel'

/** Identifies this page load, so that a late reply to the page before a reload is not taken for a reply to this one. */
const pageLoad = performance.timeOrigin

const bridge: DesktopBridge<File> = {
  send: (request) => ipcRenderer.send(channel, pageLoad, request),
  listen(listener) {
    ipcRenderer.on(channel, (_event, targetLoad: unknown, message: unknown) => {
      if (targetLoad === pageLoad) listener(message)
    })
  },
  pathOf: (file) => webUtils.getPathForFile(file),
}

contextBridge.exposeInMainWorld('whetstone', bridge)
