/** Access control for the web host. A request that passes can read and write files as the user who started the host. */
import type { IncomingMessage } from 'node:http'
import { isLoopbackHost, sameSecret } from '../../runtime/loopback'
import { isAsset } from '../renderer'
import { HttpError } from './http'

/**
 * Checks a request's host, origin and token, and returns its URL or throws. The token is sent in the query and never in
 * a cookie, which a browser would also send to every other port of localhost.
 */
export function authorize(request: IncomingMessage, token: string): URL {
  const hint = 'Open the whole address that `whetstone serve` printed. From another computer, use an SSH tunnel.'
  const { host = '', origin } = request.headers
  if (!isLoopbackHost(host)) throw new HttpError(403, 'access_denied', 'Whetstone answers only on localhost.', hint)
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
