import { existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import axe, { type AxeResults, type RunOptions } from 'axe-core'
import { type Browser, chromium, type Locator, type Page } from 'playwright-core'
import { afterAll, expect } from 'vitest'
import { eventually } from '../../support/cli'

/** Playwright's timeout in milliseconds. It is generous, because its only purpose is to end a hung test. */
export const TIMEOUT_MS = 90_000

function findChromium(): string {
  const { WHETSTONE_CHROMIUM, PATH = '' } = process.env
  if (WHETSTONE_CHROMIUM) return WHETSTONE_CHROMIUM
  const names = ['chromium', 'chromium-browser', 'google-chrome']
  const found = [
    ...PATH.split(delimiter).flatMap((folder) => names.map((name) => join(folder, name))),
    '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome',
    'C:\\Program Files (x86)\\Microsoft\\Edge\\Application\\msedge.exe',
  ].find((path) => existsSync(path))
  if (found) return found
  throw new Error('The browser tests need Chromium. Install it, or set WHETSTONE_CHROMIUM to its path.')
}

let browser: Promise<Browser> | undefined
afterAll(async () => (await browser)?.close())

/** Opens a page of the desktop window's size, in its own browser context. Closing the page closes the context. */
export async function newPage(): Promise<Page> {
  browser ??= chromium.launch({ executablePath: findChromium() })
  const page = await (await browser).newPage({ viewport: { width: 1240, height: 840 }, reducedMotion: 'reduce' })
  page.setDefaultTimeout(TIMEOUT_MS)
  return page
}

/** Collects uncaught exceptions and console errors, which include violations of the Content Security Policy. */
export function watchErrors(page: Page): string[] {
  const errors: string[] = []
  page.on('pageerror', (error) => errors.push(error.stack ?? error.message))
  page.on('console', (message) => void (message.type() === 'error' && errors.push(message.text())))
  return errors
}

/** Drags files from the disk onto the window, through the browser's own input path. */
export async function dropFiles(page: Page, ...files: string[]): Promise<void> {
  const session = await page.context().newCDPSession(page)
  const drag = { x: 600, y: 300, data: { items: [], files, dragOperationsMask: 1 } }
  await session.send('Input.dispatchDragEvent', { type: 'dragEnter', ...drag })
  await session.send('Input.dispatchDragEvent', { type: 'dragOver', ...drag })
  await page.getByText('Drop to use this file').waitFor()
  await checkScreen(page, 'drop')
  await session.send('Input.dispatchDragEvent', { type: 'drop', ...drag })
  await session.detach()
}

/** Waits until an element's text matches, and returns the text. */
export function shows(element: Locator, text: string | RegExp): Promise<string> {
  return eventually(async () => {
    const shown = (await element.allInnerTexts()).join('\n')
    expect(shown).toMatch(text)
    return shown
  })
}

const taken = new Set<string>()

export async function seriousFaults(page: Page, options: RunOptions): Promise<string[]> {
  await page.evaluate(`if (!window.axe) { ${axe.source} }`)
  const { violations } = await page.evaluate<AxeResults>(
    `axe.run(${JSON.stringify({ ...options, preload: false, resultTypes: ['violations'] })})`,
  )
  const serious = violations.filter(({ impact }) => impact === 'serious' || impact === 'critical')
  return serious.flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary}`))
}

/**
 * Runs axe's accessibility checks on a screen in dark and light mode, once for each `name`. If WHETSTONE_SCREENSHOTS
 * names a folder, both screenshots are saved there.
 */
export async function checkScreen(page: Page, name: string): Promise<void> {
  if (taken.has(name)) return
  taken.add(name)
  const folder = process.env.WHETSTONE_SCREENSHOTS
  for (const colorScheme of ['dark', 'light'] as const) {
    await page.emulateMedia({ colorScheme })
    await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))))
    if (folder) await page.screenshot({ path: join(folder, `${name}-${colorScheme}.png`) })
    const faults = await seriousFaults(page, colorScheme === 'dark' ? { runOnly: ['color-contrast'] } : {})
    expect.soft(faults, `${name}, ${colorScheme}`).toEqual([])
  }
}
