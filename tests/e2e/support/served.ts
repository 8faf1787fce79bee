import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { afterAll, onTestFinished } from 'vitest'
import { startWebHost, type WebHostOptions } from '../../../src-main/hosts/web/server'
import { openTestApp } from '../../support/app'
import { newPage, watchErrors } from './browser'
import { screenOf } from './screen'

/**
 * Starts the web host on a new home, in this process so that the test can call its services. It closes when the test
 * ends.
 */
export async function serve(options?: WebHostOptions) {
  const app = openTestApp()
  const host = await startWebHost(app, options)
  onTestFinished(async () => {
    await host.close()
    await app.close()
  })
  return { app, host }
}

/** Starts the web host as `serve` does, and opens a page on it. */
export async function serveAndOpen(fragment = '', options?: WebHostOptions) {
  const served = await serve(options)
  return { ...served, ...(await openPage(served.host.url + fragment)) }
}

/** Opens a page with empty browser storage. It closes when the test ends. */
async function openPage(url: string) {
  const page = await newPage()
  onTestFinished(() => page.close())
  const errors = watchErrors(page)
  await page.goto(url)
  return { ...screenOf(page), page, errors }
}

/** Starts one web host for all the tests of a file. Await it at the top of the file, and `open` a page in each test. */
export async function serveForFile() {
  const app = openTestApp()
  const host = await startWebHost(app, { port: 0 })
  afterAll(async () => {
    await host.close()
    await app.close()
  })
  return { app, host, open: (fragment = '') => openPage(host.url + fragment) }
}

/** Another server on this computer, which answers with `body` or, when `dead`, drops each request. */
export async function otherServer({
  dead = false,
  body = '<!doctype html>',
}: { dead?: boolean; body?: string | Buffer } = {}): Promise<{ origin: string; requests: string[] }> {
  const requests: string[] = []
  const server = createServer((request, response) => {
    requests.push(request.url!)
    if (dead) response.destroy()
    else response.writeHead(200, { 'content-type': 'text/html' }).end(body)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close().closeAllConnections())
  return { origin: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, requests }
}
