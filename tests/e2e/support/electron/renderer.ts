/** The half of the stand-in for `electron` that a sandboxed preload script sees. It runs inside the page. */
import type { ContextBridge, IpcRenderer, IpcRendererEvent, WebUtils } from 'electron'

/** What the two halves of the stand-in share on the page's global object. */
export interface Wire {
  toMain(channel: string, values: unknown[]): Promise<void>
  toRenderer(channel: string, values: unknown[]): void
  /** The paths of the files that the test drops, by file name. A browser does not reveal them to a page. */
  pathsOnDisk: Record<string, string>
}

/** This function is sent to the page as source text, so it cannot refer to anything outside its own body. */
export function runPreload(preload: (require: (name: string) => unknown) => void): void {
  const wire = globalThis as unknown as Wire
  const listeners: [string, Parameters<IpcRenderer['on']>[1]][] = []
  wire.pathsOnDisk = {}
  wire.toRenderer = (channel, values) => {
    for (const [heard, listener] of listeners) {
      if (heard === channel) listener({} as IpcRendererEvent, ...structuredClone(values))
    }
  }

  /** Passes a value as `contextBridge` does: functions are proxied, files are shared, and all else is cloned. */
  function across(value: unknown): unknown {
    if (typeof value === 'function') return (...values: unknown[]) => across(value(...values.map(across)))
    return value instanceof Blob ? value : structuredClone(value)
  }

  const contextBridge: Pick<ContextBridge, 'exposeInMainWorld'> = {
    exposeInMainWorld(key, api: object) {
      const copy = Object.fromEntries(Object.entries(api).map(([name, value]) => [name, across(value)]))
      Object.defineProperty(globalThis, key, { value: Object.freeze(copy) })
    },
  }
  const ipcRenderer: Pick<IpcRenderer, 'send' | 'on'> = {
    send: (channel, ...values) => void wire.toMain(channel, structuredClone(values)),
    on(channel, listener) {
      listeners.push([channel, listener])
      return ipcRenderer as IpcRenderer
    },
  }
  const webUtils: WebUtils = {
    getPathForFile(file) {
      if (!(file instanceof File)) throw new TypeError('getPathForFile expected to receive a File object')
      return wire.pathsOnDisk[file.name] ?? ''
    },
  }

  preload((name) => {
    if (name !== 'electron') throw new Error(`A sandboxed preload script cannot require ${name}.`)
    return { contextBridge, ipcRenderer, webUtils }
  })
}
