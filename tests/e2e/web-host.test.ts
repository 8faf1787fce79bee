/** The web host's guards, uploads, downloads and listings. Every request goes to a server that the test started. */
import { once } from 'node:events'
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs'
import { type IncomingMessage, request, type RequestOptions } from 'node:http'
import { basename, dirname, join } from 'node:path'
import { text } from 'node:stream/consumers'
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { WebSocket as Socket } from 'ws'
import { listFolder } from '../../src-main/hosts/web/listing'
import { startWebHost, type WebHost } from '../../src-main/hosts/web/server'
import { safeName } from '../../src-main/formats/files'
import { temporaryFolder } from '../support/app'
import { eventually } from '../support/cli'
import { otherServer, serve, serveAndOpen } from './support/served'

const tokenOf = (host: WebHost) => new URL(host.url).searchParams.get('token')!

/** Sends `path` verbatim, whereas `fetch` would normalise it. `TOKEN` in the path is replaced by the host's token. */
function begin(host: WebHost, path: string, options: RequestOptions = {}) {
  return request(host.url, { ...options, path: path.replace('TOKEN', tokenOf(host)), agent: false })
}

async function ask(host: WebHost, path: string, options?: RequestOptions, body?: string) {
  const [response] = (await once(begin(host, path, options).end(body), 'response')) as [IncomingMessage]
  return { status: response.statusCode, headers: response.headers, body: await text(response) }
}

async function connect(host: WebHost, token = tokenOf(host), headers = {}): Promise<Socket> {
  const socket = new Socket(`ws://${new URL(host.url).host}/api/socket?token=${token}`, { headers })
  await once(socket, 'open')
  return socket
}

async function call(socket: Socket, name: string, input: unknown) {
  socket.send(JSON.stringify({ type: 'call', id: 1, name, input }))
  return JSON.parse(String((await once(socket, 'message'))[0]))
}

describe('access control', () => {
  test('the host listens on loopback, with a new token each time, and names a port that is taken', async () => {
    const [{ app, host }, other] = [await serve(), await serve()]
    expect(host.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/\?token=[\w-]{32}$/)
    expect(tokenOf(host)).not.toBe(tokenOf(other.host))
    const port = Number(new URL(host.url).port)
    await expect(startWebHost(app, { port })).rejects.toMatchObject({
      code: 'in_use',
      hint: expect.stringContaining('--port'),
    })
  })

  const refusals: [string, string, Record<string, string>, number][] = [
    ['no token', '', {}, 401],
    ['a wrong token', 'x'.repeat(32), {}, 401],
    ['a token with more after it', 'TOKENx', {}, 401],
    ['a Host header of another name', 'TOKEN', { host: 'other.invalid' }, 403],
    ['a Host header that only starts like localhost', 'TOKEN', { host: 'localhost.other.invalid' }, 403],
    ['the Origin of another site', 'TOKEN', { origin: 'http://other.invalid' }, 403],
    ['the Origin of another port', 'TOKEN', { origin: 'http://127.0.0.1:1' }, 403],
    ['an opaque Origin', 'TOKEN', { origin: 'null' }, 403],
  ]
  test.each(refusals)('%s is refused on every route', async (_, token, headers, status) => {
    const { app, host } = await serve()
    for (const [method, path] of [
      ['GET', '/'],
      ['GET', '/api/exports'],
      ['POST', '/api/uploads'],
    ]) {
      const answer = await ask(host, `${path}?token=${token}`, { method, headers })
      expect([answer.status, JSON.parse(answer.body).error.code]).toEqual([status, 'access_denied'])
    }
    await expect(connect(host, token.replace('TOKEN', tokenOf(host)), headers)).rejects.toThrow(String(status))
    expect(readdirSync(app.home.uploads)).toEqual([])
  })

  test('a request through a tunnel is accepted, although its localhost port differs', async () => {
    const { host } = await serve()
    const headers = { host: 'localhost:9000', origin: 'http://localhost:9000' }
    expect((await ask(host, '/?token=TOKEN', { headers })).status).toBe(200)
    expect(await call(await connect(host, tokenOf(host), headers), 'runs.list', {})).toMatchObject({ type: 'output' })
  })

  test('a person without the token is told which address to open', async () => {
    const { body } = await ask((await serve()).host, '/', { headers: { accept: 'text/html' } })
    expect(body).toMatch(/^This address has no token[^]*whetstone serve/)
  })

  test('no encoding of ".." reaches a file outside the folder of the page', async () => {
    const { host } = await serve()
    for (const path of ['/assets/../../main/cli.js', '/assets/..%2f..%2fmain%2fcli.js', '/assets/..\\index.html']) {
      expect((await ask(host, `${path}?token=TOKEN`)).status).toBe(404)
    }
  })

  test('the page runs no injected script, and loads nothing from another server', async () => {
    const { page, heading } = await serveAndOpen()
    const { origin, requests } = await otherServer()
    await heading('What should the model learn?').waitFor()
    const outcome = await page.evaluate(async (other) => {
      document.body.append(Object.assign(document.createElement('script'), { text: 'document.title = "ran"' }))
      const image = Object.assign(new Image(), { src: `${other}/image` })
      const loads = await Promise.allSettled([fetch(`${other}/fetch`, { mode: 'no-cors' }), image.decode()])
      return { ran: document.title === 'ran', loads: loads.map(({ status }) => status) }
    }, origin)
    expect(outcome).toEqual({ ran: false, loads: ['rejected', 'rejected'] })
    expect(requests).toEqual([])
  })

  test('a page of another server cannot open the socket, even with the token', async () => {
    const { page, host } = await serveAndOpen()
    const opens = (address: string) =>
      new Promise((resolve) => Object.assign(new WebSocket(address), { onopen: resolve, onerror: resolve })).then(
        (event) => (event as Event).type,
      )
    const address = host.url.replace('http', 'ws').replace('/?', '/api/socket?')
    expect(await page.evaluate(opens, address)).toBe('open')
    await page.goto((await otherServer()).origin)
    expect(await page.evaluate(opens, address)).toBe('error')
  })
})

describe('the socket', () => {
  test.each([
    ['no.such.call', {}],
    ['constructor', {}],
    ['dialogs.open', { wanted: 'data' }],
    ['runs.show', { run: 7 }],
  ])('a bad call to %s fails, and the next one works', async (name, input) => {
    const socket = await connect((await serve()).host)
    expect(await call(socket, name, input)).toMatchObject({ type: 'failure', failure: { code: 'bad_request' } })
    expect(await call(socket, 'runs.list', {})).toEqual({ type: 'output', id: 1, output: { runs: [] } })
  })

  test.each([
    ['that is not JSON', '{', 1007],
    ['over 16 MB', ' '.repeat(16_000_001), 1009],
  ])('a message %s closes that socket alone', async (_, message, code) => {
    const { host } = await serve()
    const [socket, bystander] = [await connect(host), await connect(host)]
    socket.send(message)
    expect((await once(socket, 'close'))[0]).toBe(code)
    expect(await call(bystander, 'runs.list', {})).toMatchObject({ type: 'output' })
  })
})

describe('uploads and downloads', () => {
  const post = { method: 'POST' }
  const upload = '/api/uploads?token=TOKEN&name='

  test('an upload stays in its folder whatever its name, and is deleted when the host closes', async () => {
    const { app, host } = await serve()
    const { path } = JSON.parse((await ask(host, upload + encodeURIComponent('../../données.csv'), post, 'a,b')).body)
    expect([dirname(dirname(path)), basename(path)]).toEqual([app.home.uploads, 'données.csv'])
    expect(readFileSync(path, 'utf8')).toBe('a,b')
    await host.close()
    expect(existsSync(path)).toBe(false)
  })

  test('any name becomes one short path segment', () => {
    const piece = fc.oneof(
      fc.string({ unit: 'binary' }),
      fc.constantFrom('..', '/', '\\', '\0', 'NUL', '😀'.repeat(70)),
    )
    const holds = fc.property(fc.array(piece), (pieces) => {
      const name = safeName(pieces.join(''))
      expect(name).toMatch(/^(?!nul$)[^/\\\0:]*[^/\\\0:. ]$/iu)
      expect(Buffer.byteLength(name)).toBeLessThanOrEqual(255)
    })
    fc.assert(holds, { seed: 1 })
  })

  test('an upload reaches the disk as it arrives, and leaves nothing when it breaks off', async () => {
    const { app, host } = await serve()
    const sending = begin(host, `${upload}part.csv`, post).on('error', () => {})
    sending.write('the first part')
    await eventually(() => {
      const [folder] = readdirSync(app.home.uploads)
      expect(readFileSync(join(app.home.uploads, folder!, 'part.csv'), 'utf8')).toBe('the first part')
    })
    sending.destroy()
    await eventually(() => expect(readdirSync(app.home.uploads)).toEqual([]))
  })

  test.each([{}, { 'transfer-encoding': 'chunked' }])('an upload past the limit is refused (%o)', async (headers) => {
    const { app, host } = await serve({ uploadLimit: 10 })
    const { status, body } = await ask(host, `${upload}big.csv`, { ...post, headers }, 'x'.repeat(11))
    expect([status, JSON.parse(body).error.code]).toEqual([413, 'limit_exceeded'])
    expect(readdirSync(app.home.uploads)).toEqual([])
    expect((await ask(host, `${upload}fits.csv`, { ...post, headers }, 'x'.repeat(10))).status).toBe(201)
  })

  test('a folder takes only the names, bytes and files that it may hold, and keeps no part of the rest', async () => {
    const { app, host } = await serve({ uploadLimit: 10 })
    const [socket, key] = [await connect(host, tokenOf(host)), 'a'.repeat(24)]
    const open = (input: object) => call(socket, 'uploads.open', { key, bytes: 10, files: 3, ...input })
    const send = async (name: string, body = 'x') =>
      (await ask(host, `${upload}${encodeURIComponent(name)}&key=${key}`, post, body)).status
    expect(await send('early.png')).toBe(404)
    for (const input of [{ bytes: 11 }, { files: 100_001 }, { key: '../elsewhere' }])
      expect((await open(input)).type).not.toBe('output')

    await open({})
    for (const name of ['', '../out.png', 'a/../../out.png', '/out.png', '..\\out.png', 'a\0', 'a/'.repeat(32) + 'b'])
      expect(await send(name)).toBe(400)
    const long = `photos/été/${'long '.repeat(30)}.png`
    expect([await send(long), await send('photos/big.png', 'x'.repeat(10))]).toEqual([201, 413])
    expect((await open({ files: 1 })).output.held).toEqual([long])
    expect([await send('one.png'), await send('two.png')]).toEqual([201, 413])
    expect(readdirSync(join(app.home.uploads, `upload-${key}`))).toEqual(['files'])
  })

  test('uploads that a killed host left are cleared after a day, and not before', async () => {
    const { app } = await serve()
    for (const name of ['upload-old', 'upload-recent']) mkdirSync(join(app.home.uploads, name))
    utimesSync(join(app.home.uploads, 'upload-old'), 0, Date.now() / 1000 - 25 * 3600)
    await (await startWebHost(app)).close()
    expect(readdirSync(app.home.uploads)).toEqual(['upload-recent'])
  })

  test('only a file that this host exported can be downloaded', async () => {
    const { app, host } = await serve()
    const planted = join(app.home.exports, 'other.gguf')
    writeFileSync(planted, 'not exported here')
    for (const path of [planted, app.home.database, '']) {
      expect((await ask(host, `/api/exports?token=TOKEN&path=${encodeURIComponent(path)}`)).status).toBe(404)
    }
  })
})

test('a listing has folders first, numbers in order, and no hidden file or broken link', async () => {
  using folder = temporaryFolder()
  const at = (name: string) => join(folder.path, name)
  for (const name of ['part10.csv', 'part2.csv', '.hidden']) writeFileSync(at(name), 'abc')
  mkdirSync(at('zoo'))
  symlinkSync(at('part2.csv'), at('link.csv'))
  symlinkSync(at('gone'), at('broken'))
  const { entries, file, path } = await listFolder(at('.hidden'))
  expect(entries.map(({ name, bytes }) => `${name} ${bytes}`)).toEqual([
    'zoo null',
    'link.csv 3',
    'part2.csv 3',
    'part10.csv 3',
  ])
  expect([path, file]).toEqual([folder.path, at('.hidden')])
})
