/** What the web host and the API server share: listening on this computer alone, and checking who is asking. */
import { createHash, timingSafeEqual } from 'node:crypto'
import { once } from 'node:events'
import type { Server } from 'node:http'
import type { AddressInfo } from 'node:net'
import { WhetstoneError } from '../contract/errors'
import { sha256OfText } from '../formats/sha256'

/**
 * Whether a Host header names this computer. Checking it blocks DNS rebinding: a site can point its name at 127.0.0.1,
 * but the browser still sends that name as the Host. Any port is accepted, because an SSH tunnel may listen on a
 * different port from the server's.
 */
export const isLoopbackHost = (host: string) => /^(localhost|127\.0\.0\.1|\[::1\])(:\d{1,5})?$/i.test(host)

/** Compares in constant time. Both sides are hashed first, since `timingSafeEqual` needs inputs of equal length. */
export function sameSecret(given: string, expected: string): boolean {
  const digest = (text: string) => createHash('sha256').update(text).digest()
  return timingSafeEqual(digest(given), digest(expected))
}

/** Derives a port from the home's path, among the ten thousand from `lowest`, so that a home keeps its address. */
export const usualPort = (home: string, lowest: number) =>
  lowest + (parseInt(sha256OfText(home).slice(0, 8), 16) % 10_000)

async function listen(server: Server, port: number): Promise<AddressInfo> {
  try {
    await once(server.listen(port, '127.0.0.1'), 'listening')
    return server.address() as AddressInfo
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException
    const hint = 'Choose another with --port.'
    if (code === 'EADDRINUSE') throw new WhetstoneError('in_use', `Another program is using port ${port}.`, hint)
    if (code === 'EACCES') throw new WhetstoneError('access_denied', `The system refused port ${port}.`, hint)
    throw error
  }
}

/** Listens on the `chosen` port or fails. With none chosen, it takes the `usual` one, or else any that is free. */
export function listenOnLoopback(server: Server, chosen: number | undefined, usual: number): Promise<AddressInfo> {
  return chosen === undefined ? listen(server, usual).catch(() => listen(server, 0)) : listen(server, chosen)
}
