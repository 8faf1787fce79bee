/**
 * Serves the renderer from a custom URL scheme. Unlike `file:`, that gives it an origin and a Content Security Policy.
 */
import { protocol, session } from 'electron'
import { readRendererFile, securityHeaders } from '../renderer'

const scheme = 'whetstone'
export const pageOrigin = `${scheme}://app`

/** Must be called before Electron is ready. */
export function registerPageScheme(): void {
  protocol.registerSchemesAsPrivileged([{ scheme, privileges: { standard: true, secure: true } }])
}

export function servePage(): void {
  protocol.handle(scheme, async (request) => {
    const { host, pathname } = new URL(request.url)
    const file = host === 'app' ? await readRendererFile(pathname) : null
    if (!file) return new Response(null, { status: 404 })
    return new Response(file.body, { headers: { ...securityHeaders, 'content-type': file.type } })
  })

  // Electron grants every permission unless told otherwise. The page needs one, for its Copy buttons.
  const allowed = (permission: string) => permission === 'clipboard-sanitized-write'
  session.defaultSession.setPermissionCheckHandler((_contents, permission) => allowed(permission))
  session.defaultSession.setPermissionRequestHandler((_contents, permission, answer) => answer(allowed(permission)))
}
