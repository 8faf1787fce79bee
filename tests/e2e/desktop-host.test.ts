/** Tests the window's security and the app's lifecycle, by running the built bundles on a stand-in for `electron`. */
import { existsSync, mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import type { HandlerDetails } from 'electron'
import { expect, onTestFinished, test } from 'vitest'
import { channel } from '../../src-main/hosts/desktop/channel'
import { temporaryFolder } from '../support/app'
import { eventually, resultOf, settings, startCli } from '../support/cli'
import { tinyModel } from '../support/models'
import { endless, tinyRecipe, writeSums } from '../support/recipes'
import { dropFiles, shows } from './support/browser'
import { startMainBundle } from './support/electron/main'
import { prevented, type Sender } from './support/electron/window'
import { openStandIn } from './support/hosts'
import { drawn, writeClasses } from './support/pictures'
import { screenOf } from './support/screen'

const ownPage: Sender = { origin: 'whetstone://app', parent: null }

const startRun = (window, recipe: object) =>
  window.receive(ownPage, channel, ['a page load', { type: 'call', id: 1, name: 'runs.start', input: { recipe } }])

function newHome() {
  const folder = temporaryFolder()
  onTestFinished(() => folder[Symbol.dispose]())
  return { folder: folder.path, home: join(folder.path, 'home') }
}

async function open() {
  const { folder, home } = newHome()
  const host = await openStandIn(home)
  onTestFinished(async () => host[Symbol.asyncDispose]())
  const screen = screenOf(host.page)
  await screen.button(/Workshop advice/).waitFor()
  return { ...host, ...screen, folder, home }
}

test('the window is sandboxed and isolated, and its page gets three functions', async () => {
  const { electron, window, page, errors } = await open()
  const { webPreferences, icon } = window.options
  expect(webPreferences).toMatchObject({ sandbox: true, contextIsolation: true, nodeIntegration: false })
  expect(existsSync(icon as string)).toBe(true)
  expect(await page.evaluate('Object.keys(window.whetstone)')).toEqual(['send', 'listen', 'pathOf'])
  expect(prevented(window.webContents, 'will-navigate')).toBe(true)
  expect(window.openHandler!({} as HandlerDetails)).toEqual({ action: 'deny' })
  const asked = ['media', 'geolocation', 'clipboard-read', 'clipboard-sanitized-write'] as const
  const granted = asked.filter((name) => electron.permissionCheck!(null, name, ownPage.origin, { isMainFrame: true }))
  expect(granted).toEqual(['clipboard-sanitized-write'])
  expect(errors).toEqual([])
})

test('the whetstone: scheme serves only the page, with a strict Content Security Policy', async () => {
  const { electron } = await open()
  const get = async (address: string) => electron.schemes.get('whetstone')!(new Request(address))
  const policy = (await get('whetstone://app/')).headers.get('content-security-policy')
  expect(policy).toContain("default-src 'none'; script-src 'self';")
  expect(policy).not.toMatch(/unsafe|\*/)
  for (const address of ['other/', 'app/package.json', 'app/assets/..%2f..%2fmain%2fcli.js']) {
    expect((await get(`whetstone://${address}`)).status).toBe(404)
  }
})

test("IPC calls are answered only for the top frame of the app's page", async () => {
  const { window } = await open()
  const senders = [null, { ...ownPage, origin: 'null' }, { ...ownPage, parent: {} as Sender['parent'] }, ownPage]
  senders.forEach((sender, id) =>
    window.receive(sender, channel, ['a page load', { type: 'call', id, name: 'runs.list', input: {} }]),
  )
  const replies = () => window.sent.filter(([pageLoad]) => pageLoad === 'a page load').map(([, reply]) => reply)
  await eventually(() => expect(replies()).toEqual([{ type: 'output', id: 3, output: { runs: [] } }]))
})

test('files come from the native dialog or a drop, a failure keeps its hint, and a reload keeps the draft', async () => {
  const { page, folder, choose, drop, button, alert, main } = await open()
  writeFileSync(join(folder, 'empty.csv'), '')
  await choose(button('Choose a file…'), join(folder, 'empty.csv'))
  await shows(alert, /empty\.csv is empty[^]*another file/)
  // The stand-in has no path for this file, just as Electron has none for an attachment dragged out of an email.
  await dropFiles(page, writeSums(folder, 'attachment.csv'))
  await shows(alert, /attachment\.csv is not a file that can be read[^]*save it first/)

  await choose(button('Choose a file…'), writeSums(folder))
  await shows(main, '20 examples')
  await page.reload()
  await shows(main, '20 examples')
  await drop(await tinyModel())
  await page.getByRole('radio', { checked: true }).waitFor()

  const photos = await writeClasses(folder, 2)
  await drop(photos)
  await shows(main, /^photos\s+4 examples/m)
  await drawn(main.locator('.example').first())
  await drop(join(photos, 'teal'), join(photos, 'orange'))
  await shows(main, /teal and 1 more\s+4 examples[^]*2 labels/)
})

test.skipIf(process.platform === 'darwin')(
  'closing the window during a run asks first, and keeps the adapter',
  async () => {
    const { electron, window, folder, home } = await open()
    startRun(window, { ...(await tinyRecipe(folder)), ...endless })
    const latest = async () => (await resultOf(home, 'runs', 'list')).runs[0]
    await eventually(async () => expect((await latest()).steps).toBeGreaterThan(0))
    expect(electron.blockers.size).toBe(1)

    electron.answer = 'Keep training'
    window.close()
    expect(await latest()).toMatchObject({ status: 'running', stop_requested: false })
    electron.answer = 'Pause and quit'
    window.close()
    await eventually(() => expect(electron.exitCode).toBe(0))
    expect(electron.questions).toHaveLength(2)
    expect(electron.blockers.size).toBe(0)
    const run = await latest()
    expect(run).toMatchObject({ status: 'paused', checkpoint: run.steps })
  },
)

async function training(platform) {
  const { folder, home } = newHome()
  const electron = await startMainBundle(home, { platform })
  await eventually(() => expect(electron.windows).toHaveLength(1))
  const [window] = electron.windows
  // Wait for the page to load first, because its first message would end the IPC session that starts the run.
  await screenOf((await window.loaded).page)
    .button(/Workshop advice/)
    .waitFor()
  startRun(window, { ...(await tinyRecipe(folder)), ...endless })
  await eventually(() => expect(window.progress.some((share) => share > 0 && share < 1)).toBe(true))
  async function expectSaved() {
    await eventually(() => expect(electron.exitCode).toBe(0))
    const [run] = (await resultOf(home, 'runs', 'list')).runs
    expect(run).toMatchObject({ status: 'paused', checkpoint: run.steps })
  }
  return { electron, window, expectSaved }
}

test('on macOS a run outlives the window, and a quit from the Dock asks first', async () => {
  const { electron, window, expectSaved } = await training('darwin')
  window.close()
  electron.app.quit()
  await eventually(() => expect(electron.questions).toHaveLength(1))
  expect([electron.exitCode, electron.blockers.size]).toEqual([undefined, 1])
  electron.answer = 'Pause and quit'
  electron.app.quit()
  await expectSaved()
})

test.each([
  ['darwin', 'shutdown'],
  ['linux', 'shutdown'],
  ['win32', 'query-session-end'],
])('on %s, %s is delayed until the run is saved, and a launch meanwhile restarts the app', async (platform, event) => {
  const { electron, window, expectSaved } = await training(platform)
  expect(prevented(event === 'shutdown' ? electron.powerMonitor : window, event)).toBe(true)
  electron.app.emit('second-instance')
  await expectSaved()
  expect([electron.questions, electron.relaunches]).toEqual([[], 1])
})

test('the menu moves between screens, opens data, and asks before it quits a run', async () => {
  const { electron, window, folder, heading, main } = await open()
  const press = (keys: string) =>
    (electron.menu.find(({ accelerator }) => accelerator === `CmdOrCtrl+${keys}`)!.click as () => void)()
  for (const [keys, title] of Object.entries({ 1: 'Runs', 3: 'Models', ',': 'Settings' })) {
    press(keys)
    await heading(title).waitFor()
  }
  electron.answer = writeSums(folder)
  press('O')
  await shows(main, '20 examples')

  startRun(window, { ...(await tinyRecipe(folder)), ...endless })
  await eventually(() => expect(electron.blockers.size).toBe(1))
  press('Q')
  await eventually(() => expect(electron.questions).toHaveLength(1))
  expect([electron.exitCode, window.isDestroyed()]).toEqual([undefined, false])
})

test('a run shows its progress on the taskbar, and notifies at its end if the window is not focused', async () => {
  const { electron, window, folder } = await open()
  window.focused = false
  startRun(window, { ...(await tinyRecipe(folder)), epochs: 20 })
  await eventually(() => expect(electron.notices.map(({ options }) => options.title)).toEqual(['sums has finished']))
  expect([window.progress.some((share) => share > 0 && share < 1), window.progress.at(-1)]).toEqual([true, -1])
  electron.notices[0]!.emit('click')
  expect(window.sent.at(-1)![1]).toEqual({ type: 'command', command: { run: expect.stringMatching(/^run-/) } })
})

test.each([
  [300, true],
  [2500, false],
])('a window that was closed at x = %i reopens there only if that is on a screen', async (x, isRestored) => {
  const { electron, window, home } = await open()
  window.bounds = { x, y: 100, width: 900, height: 700 }
  electron.app.quit()
  await eventually(() => expect(electron.exitCode).toBe(0))
  await using again = await openStandIn(home)
  expect([again.window.options.x, again.window.options.width]).toEqual(isRestored ? [x, 900] : [undefined, 1240])
})

test('a run started from the command line shows in the window, and outlives the app', async () => {
  const { electron, window, folder, home, page } = await open()
  using command = startCli(home, ['train', ...settings({ ...(await tinyRecipe(folder)), ...endless }), '--json'])
  await command.line(({ event }) => event === 'step')
  await page.getByRole('navigation', { name: 'In progress' }).waitFor()
  window.close()
  if (process.platform === 'darwin') electron.app.quit()
  await eventually(() => expect(electron.exitCode).toBe(0))
  expect(electron.questions).toEqual([])
  expect((await resultOf(home, 'runs', 'list')).runs).toMatchObject([{ status: 'running' }])
  command.child.kill('SIGTERM')
  await command.finished
})

test('a second launch focuses the first window, and opens no other', async () => {
  const { electron, window, home } = await open()
  const second = await startMainBundle(home, { firstInstance: false })
  expect([second.exitCode, second.windows]).toEqual([0, []])
  electron.app.emit('second-instance')
  expect([window.focusCount, electron.windows.length]).toEqual([1, 1])
})

test('a database that cannot be opened is explained in an error dialog', async () => {
  const { home } = newHome()
  mkdirSync(home)
  writeFileSync(join(home, 'whetstone.db'), 'This is no database. '.repeat(100))
  const electron = await startMainBundle(home)
  await eventually(() => expect(electron.exitCode).toBe(1))
  expect(electron.errorBoxes).toEqual([expect.stringContaining('whetstone.db')])
  expect(electron.windows).toEqual([])
})
