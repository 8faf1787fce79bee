/** Runs in the sandboxed renderer before the page does. It hands the page three functions, and no Electron object. */
import { contextBridge, ipcRenderer, webUtils } from 'electron'
import type { DesktopBridge } from '../../contract/hosts'
import { channel } from './channel'

/** Differs after each reload, so that a late reply to the old page is not taken for a reply to this one. */
const pageLoad = performance.timeOrigin

const bridge: DesktopBridge<File> = {
  send: (request) => ipcRenderer.send(channel, pageLoad, request),
  listen(listener) {
    ipcRenderer.on(channel, (_event, addressee: unknown, message: unknown) => {
      if (addressee === pageLoad) listener(message)
    })
  },
  pathOf: (file) => webUtils.getPathForFile(file),
}

contextBridge.exposeInMainWorld('whetstone', bridge)
