/** The stand-in's BrowserWindow: a page in Chromium, which exchanges structured clones with the main bundle. */
import { EventEmitter } from 'node:events'
import { readFileSync } from 'node:fs'
import type { BrowserWindow, BrowserWindowConstructorOptions, Protocol, WebContents, WebFrameMain } from 'electron'
import type { Page } from 'playwright-core'
import { newPage, watchErrors } from '../browser'
import { runPreload, type Wire } from './renderer'

export type SchemeHandler = Parameters<Protocol['handle']>[1]
export type Sender = Pick<WebFrameMain, 'origin' | 'parent'>

/**
 * Chromium cannot load an app's custom scheme, so the page uses this origin instead. The test intercepts every request
 * to it, and none reaches the network.
 */
const disguise = 'https://app.invalid'

/** Emits an event that can be prevented, and says whether it was. */
export function prevented(emitter: EventEmitter, name: string): boolean {
  let result = false
  emitter.emit(name, { preventDefault: () => (result = true) })
  return result
}

type Implemented = Pick<
  BrowserWindow,
  | 'loadURL'
  | 'close'
  | 'destroy'
  | 'isDestroyed'
  | 'isMinimized'
  | 'focus'
  | 'isFocused'
  | 'setProgressBar'
  | 'getNormalBounds'
  | 'isMaximized'
  | 'maximize'
>

export class StandInWindow extends EventEmitter implements Implemented {
  /** Resolves once `loadURL` has been called and the page has loaded. */
  readonly loaded = new Promise<{ page: Page; errors: string[] }>((resolve) => this.once('loaded', resolve))
  /** The arguments of each message that the main process has sent, without the channel's name. */
  readonly sent: unknown[][] = []
  openHandler: Parameters<WebContents['setWindowOpenHandler']>[0] | undefined
  focusCount = 0
  focused = true
  maximized = false
  bounds = { x: 40, y: 30, width: 1240, height: 840 }
  readonly progress: number[] = []
  private destroyed = false
  private page: Page | undefined

  readonly webContents = Object.assign(new EventEmitter(), { ipc: new EventEmitter() }, {
    isDestroyed: () => this.destroyed,
    setWindowOpenHandler: (handler) => void (this.openHandler = handler),
    send: (channel, ...values) => {
      if (this.destroyed) throw new TypeError('Object has been destroyed')
      const copy = structuredClone(values)
      this.sent.push(copy)
      const deliver = ([name, all]: readonly [string, unknown[]]) =>
        (globalThis as unknown as Wire).toRenderer(name, all)
      // Electron too drops a message whose page has gone.
      this.page?.evaluate(deliver, [channel, copy] as const).catch(() => {})
    },
  } satisfies Partial<WebContents>)

  constructor(
    readonly options: BrowserWindowConstructorOptions,
    private readonly schemes: Map<string, SchemeHandler>,
  ) {
    super()
  }

  /** Delivers a message to the main process as if a frame had sent it. */
  receive(senderFrame: Sender | null, channel: string, values: unknown[]): void {
    this.webContents.ipc.emit(channel, { senderFrame }, ...structuredClone(values))
  }

  async loadURL(address: string): Promise<void> {
    const { protocol, host, pathname } = new URL(address)
    const origin = `${protocol}//${host}`
    const page = (this.page = await newPage())
    const errors = watchErrors(page)
    await page.route(`${disguise}/**`, async (route) => {
      const request = new Request(route.request().url().replace(disguise, origin))
      const response = await this.schemes.get(protocol.slice(0, -1))!(request)
      const body = Buffer.from(await response.arrayBuffer())
      await route.fulfill({ status: response.status, headers: Object.fromEntries(response.headers), body })
    })
    await page.exposeFunction('toMain', (channel: string, values: unknown[]) =>
      this.receive({ origin, parent: null }, channel, values),
    )
    const preload = readFileSync(this.options.webPreferences!.preload!, 'utf8')
    await page.addInitScript(`(${runPreload})(function (require) {\n${preload}\n})`)
    await page.goto(disguise + pathname)
    this.emit('loaded', { page, errors })
  }

  close(): void {
    if (!this.destroyed && !prevented(this, 'close')) this.destroy()
  }

  destroy(): void {
    this.destroyed = true
    void this.page?.close()
    this.emit('closed')
  }

  isDestroyed = () => this.destroyed
  isFocused = () => this.focused
  isMaximized = () => this.maximized
  maximize = () => void (this.maximized = true)
  getNormalBounds = () => this.bounds
  setProgressBar = (fraction: number) => void this.progress.push(fraction)
  isMinimized = () => false
  focus = () => void this.focusCount++
}
