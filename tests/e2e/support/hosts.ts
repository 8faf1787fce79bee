/** One interface over the three ways to run the app: the web host, the stand-in for Electron, and Electron. */
import { existsSync, readFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import { _electron, type Locator, type Page } from 'playwright-core'
import { expect } from 'vitest'
import { hasDisplay } from '../../../scripts/setup/machine.js'
import { installedPath } from '../../../src-main/formats/installation'
import { eventually, startCli } from '../../support/cli'
import { checkScreen, dropFiles, newPage, TIMEOUT_MS, watchErrors } from './browser'
import { startMainBundle } from './electron/main'
import type { Wire } from './electron/renderer'
import { screenOf } from './screen'

export interface Host extends AsyncDisposable {
  page: Page
  /** What the page has thrown or logged as an error. */
  errors: string[]
  drop(...paths: string[]): Promise<void>
  /** Presses a button that asks for a file, and chooses `path`. */
  choose(button: Locator, path: string): Promise<void>
  /** Saves the file that the open export dialog offers to `path`. */
  saveExport(path: string): Promise<void>
}

export async function chooseOnServer(page: Page, button: Locator, path: string): Promise<void> {
  const { field, dialog } = screenOf(page)
  await button.click()
  await eventually(async () => expect(await field('Path').inputValue()).not.toBe(''))
  await field('Path').fill(join(path, '..'))
  await field('Path').press('Enter')
  const entry = dialog.getByRole('button').filter({ has: page.getByText(basename(path), { exact: true }) })
  await entry.waitFor()
  await checkScreen(page, 'server-picker')
  await entry.click()
}

/** `whetstone serve`, in Chromium. */
export async function openWeb(home: string): Promise<Host> {
  const server = startCli(home, ['serve', '--json'])
  const { url } = await server.line((line) => line.url)
  const page = await newPage()
  const errors = watchErrors(page)
  await page.goto(url)
  return {
    page,
    errors,
    drop: (...paths) => dropFiles(page, ...paths),
    choose: (button, path) => chooseOnServer(page, button, path),
    async saveExport(path) {
      const [download] = await Promise.all([page.waitForEvent('download'), screenOf(page).link('Download').click()])
      expect(download.suggestedFilename()).toMatch(/\.lora\.gguf$/)
      await download.saveAs(path)
    },
    async [Symbol.asyncDispose]() {
      await page.close()
      server.child.kill('SIGTERM')
      await server.finished
    },
  }
}

/** `answer` decides what the next native dialog returns. */
function nativeDialogs(page: Page, answer: (path: string) => unknown): Pick<Host, 'choose' | 'saveExport'> {
  const choose: Host['choose'] = async (button, path) => {
    await answer(path)
    await button.click()
  }
  return {
    choose,
    async saveExport(path) {
      const { button, dialog } = screenOf(page)
      await choose(button('Save as…'), path)
      await dialog.getByText(`saved as ${basename(path)}`).waitFor()
    },
  }
}

/** The built main and preload bundles, against the stand-in for `electron`. */
export async function openStandIn(home: string) {
  const electron = await startMainBundle(home)
  const window = await eventually(() => electron.windows[0] ?? expect.fail(electron.errorBoxes.join() || 'No window'))
  const { page, errors } = await window.loaded
  const host: Host = {
    page,
    errors,
    ...nativeDialogs(page, (path) => (electron.answer = path)),
    async drop(...dropped) {
      const known = Object.fromEntries(dropped.map((path) => [basename(path), path]))
      await page.evaluate((paths) => void ((globalThis as unknown as Wire).pathsOnDisk = paths), known)
      await dropFiles(page, ...dropped)
    },
    async [Symbol.asyncDispose]() {
      if (electron.exitCode === undefined) electron.app.quit()
      await eventually(() => expect(electron.exitCode).toBe(0))
    },
  }
  return { ...host, electron, window }
}

/** Returns Electron's path, or undefined where it cannot run. Importing `electron` would start a download. */
export function electronBinary(): string | undefined {
  const record = installedPath('node_modules', 'electron', 'path.txt')
  if (!existsSync(record) || !hasDisplay(process.env, process.platform)) return undefined
  const binary = join(record, '..', 'dist', readFileSync(record, 'utf8'))
  return existsSync(binary) ? binary : undefined
}

/** Electron itself, with only its native dialogs replaced. */
export async function openElectron(home: string): Promise<Host> {
  const env: Record<string, string> = { ...process.env, WHETSTONE_HOME: home, WHETSTONE_NODE: process.execPath }
  delete env.ELECTRON_RUN_AS_NODE
  const app = await _electron.launch({ executablePath: electronBinary(), args: [installedPath()], env })
  const page = await app.firstWindow()
  page.setDefaultTimeout(TIMEOUT_MS)
  const answer = (path: string) =>
    app.evaluate(({ dialog }, filePath) => {
      dialog.showOpenDialog = async () => ({ canceled: false, filePaths: [filePath] })
      dialog.showSaveDialog = async () => ({ canceled: false, filePath })
    }, path)
  return {
    page,
    errors: watchErrors(page),
    ...nativeDialogs(page, answer),
    drop: (...paths) => dropFiles(page, ...paths),
    [Symbol.asyncDispose]: () => app.close(),
  }
}
