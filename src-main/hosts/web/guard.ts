/** Who may talk to the web host. Whoever passes can read and write files as the person who started it. */
import { createHash, timingSafeEqual } from 'node:crypto'
import type { IncomingMessage } from 'node:http'
import { isAsset } from '../renderer'
import { HttpError } from './http'

/** Any port will do, because an SSH tunnel may listen on another one than the server does. */
const loopbackHost = /^(localhost|127\.0\.0\.1|\[::1\])(:\d{1,5})?$/i

/** Hashing first gives both sides one length, so that the comparison takes the same time for any guess. */
function sameSecret(given: string, expected: string): boolean {
  const digest = (text: string) => createHash('sha256').update(text).digest()
  return timingSafeEqual(digest(given), digest(expected))
}

/**
 * Returns the address that was asked for, or throws. The token travels in the query and never in a cookie, which a
 * browser would also send to every other port of localhost.
 */
export function admit(request: IncomingMessage, token: string): URL {
  const hint = 'Open the whole address that `whetstone serve` printed. From another computer, use an SSH tunnel.'
  const { host = '', origin } = request.headers
  // A site can point its own name at 127.0.0.1, but the browser still sends that name as the host.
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
  // Assets are the published code of the page, and hold nothing of the person's.
  if (isAsset(url.pathname) || sameSecret(url.searchParams.get('token') ?? '', token)) return url
  throw new HttpError(401, 'access_denied', 'This address has no token, or an old one.', hint)
}
