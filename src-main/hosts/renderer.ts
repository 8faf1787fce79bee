/** Code that the desktop and web hosts share: serving the built renderer's files, and answering its calls. */
import { readFile } from 'node:fs/promises'
import { extname } from 'node:path'
import type { App } from '../api/app'
import type { HostMessage } from '../contract/hosts'
import { type CallMap, type Handlers, Responder } from '../contract/protocol'
import { installedPath } from '../formats/installation'

/** The page runs only its own bundled code and styles, talks only to its host, and cannot be framed. */
export const securityHeaders = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
  'cache-control': 'no-store',
}

const contentTypes: Record<string, string> = {
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.svg': 'image/svg+xml',
}

/** Accepts only a plain file name directly under /assets, which rules out path traversal. */
export function isAsset(pathname: string): boolean {
  return /^\/assets\/[\w-]+(\.[\w-]+)+$/.test(pathname)
}

/** Reads the page (`/`) or one of its assets. Returns null for any other path. */
export async function readRendererFile(pathname: string): Promise<{ body: Buffer; type: string } | null> {
  if (pathname !== '/' && !isAsset(pathname)) return null
  const path = installedPath('out', 'renderer', pathname === '/' ? 'index.html' : pathname)
  const body = await readFile(path).catch(() => null)
  return body && { body, type: contentTypes[extname(path)] ?? 'application/octet-stream' }
}

export interface PageSession {
  receive(message: unknown): void
  /** Cancels the page's calls in flight. Runs go on, since they belong to the app. */
  close(): void
}

/** Answers one page's calls and passes it the app's events, until the page is gone. */
export function openPageSession<Calls extends CallMap>(
  app: App,
  calls: Calls,
  handlers: Handlers<Calls>,
  send: (message: HostMessage) => void,
): PageSession {
  // A reloaded page numbers its calls from 1 again, so a late reply to the old page must never reach it.
  let open = true
  const responder = new Responder(calls, handlers, (reply) => open && send(reply))
  const unsubscribe = app.subscribe((event) => send({ type: 'event', event }))
  return {
    receive: (message) => responder.receive(message),
    close() {
      open = false
      unsubscribe()
      responder.close()
    },
  }
}
