/** Access control for the web host. A request that passes can read and write files as the user who started the host. */
import { createHash, timingSafeEqual } from 'node:crypto'
import type { IncomingMessage } from 'node:http'
import { isAsset } from '../renderer'
import { HttpError } from './http'

/** Any port is accepted, because an SSH tunnel may listen on a different port from the server's. */
const loopbackHost = /^(localhost|127\.0\.0\.1|\[::1\])(:\d{1,5})?$/i

/** Compares in constant time. Both sides are hashed first, since `timingSafeEqual` needs inputs of equal length. */
function sameSecret(given: string, expected: string): boolean {
  const digest = (text: string) => createHash('sha256').update(text).digest()
  return timingSafeEqual(digest(given), digest(expected))
}

/**
 * Checks a request's host, origin and token, and returns its URL or throws. The token is sent in the query and never in
 * a cookie, which a browser would also send to every other port of localhost.
 */
export function authorize(request: IncomingMessage, token: string): URL {
  const hint = 'Open the whole address that `whetstone serve` printed. From another computer, use an SSH tunnel.'
  const { host = '', origin } = request.headers
  // Blocks DNS rebinding: a site can point its name at 127.0.0.1, but the browser still sends that name as the Host.
  if (!loopbackHost.test(host)) throw new HttpError(403, 'access_denied', 'Whetstone answers only on localhost.', hint)
  const own = `http://${host.toLowerCase()}`
  if (origin !== undefined && origin !== own) {
    throw new HttpError(403, 'access_denied', 'Whetstone does not answer other sites.', hint)
  }

  const address = own + request.url
  if (!request.url?.startsWith('/') || !URL.canParse(address)) {
    throw new HttpError(400, 'bad_request', 'This address is not valid.', hint)
  }
  const url = new URL(address)
  // Assets need no token, since they are the page's public code and hold no user data.
  if (isAsset(url.pathname) || sameSecret(url.searchParams.get('token') ?? '', token)) return url
  throw new HttpError(401, 'access_denied', 'This address has no token, or an old one.', hint)
}
