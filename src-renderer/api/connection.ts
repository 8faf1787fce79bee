/** The page's only connection to its host: Electron's IPC in the desktop app, or a WebSocket in a browser. */
import type { AppEvent } from '@contract/channels'
import { WhetstoneError } from '@contract/errors'
import { type DesktopBridge, desktopCalls, HostMessage, type MenuCommand, webCalls } from '@contract/hosts'
import { Caller } from '@contract/protocol'
import { Store } from './store'

declare global {
  interface Window {
    whetstone?: DesktopBridge<File>
  }
}

/** The bridge that Electron's preload script exposes. Undefined in a browser. */
export const desktop = window.whetstone

/** The connection's state. `refused` means that the server restarted with a new token and rejects this page's. */
export const connection = new Store<'connecting' | 'open' | 'lost' | 'refused'>(desktop ? 'open' : 'connecting')

export const disconnected = new WhetstoneError(
  'disconnected',
  'The connection to Whetstone was lost.',
  'Try again once it is back.',
)

const hostCalls = { ...webCalls, ...desktopCalls }
type HostCaller = Caller<typeof hostCalls>

const eventListeners = new Set<(event: AppEvent) => void>()
let commandListener: (command: MenuCommand) => void = () => {}
let caller: HostCaller | undefined

export const call: HostCaller['call'] = (name, input, options) =>
  caller ? caller.call(name, input, options) : Promise.reject(disconnected)

export function onEvent(listener: (event: AppEvent) => void): void {
  eventListeners.add(listener)
}

export function onCommand(listener: typeof commandListener): void {
  commandListener = listener
}

function receive(data: unknown): void {
  const message = HostMessage.parse(data)
  if (message.type === 'event') eventListeners.forEach((listener) => listener(message.event))
  else if (message.type === 'command') commandListener(message.command)
  else caller?.receive(message)
}

/** Builds a URL on the web host, including the access token from this page's own URL. */
export function serverUrl(path: string, query: Record<string, string> = {}): string {
  const token = new URLSearchParams(location.search).get('token') ?? ''
  return `${location.origin}${path}?${new URLSearchParams({ ...query, token }).toString()}`
}

/** Connects, and reconnects with exponential backoff. `failures` counts the failed attempts in a row. */
function openSocket(failures: number): void {
  const socket = new WebSocket(serverUrl('/api/socket').replace(/^http/, 'ws'))
  socket.onmessage = ({ data }: MessageEvent<string>) => receive(JSON.parse(data))
  socket.onopen = () => {
    failures = 0
    caller = new Caller(hostCalls, (request) => socket.send(JSON.stringify(request)))
    connection.set('open')
  }
  socket.onclose = async () => {
    connection.set('lost')
    caller?.close(disconnected)
    caller = undefined
    // A browser hides why a WebSocket was refused, so probe with an HTTP request, whose status is visible.
    const probe = { method: 'HEAD', signal: AbortSignal.timeout(3000) }
    const response = await fetch(serverUrl('/'), probe).catch(() => null)
    if (response?.status === 401) connection.set('refused')
    else setTimeout(() => openSocket(failures + 1), Math.min(500 * 2 ** failures, 4000))
  }
}

if (desktop) {
  desktop.listen(receive)
  caller = new Caller(hostCalls, (request) => desktop.send(request))
} else {
  openSocket(0)
}
