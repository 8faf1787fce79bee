/** Saves the window's position and size when it closes, and restores them at the next start. */
import { readFileSync, writeFileSync } from 'node:fs'
import { type BrowserWindow, type Rectangle, screen } from 'electron'
import { z } from 'zod'

const SavedBounds = z.object({
  x: z.int(),
  y: z.int(),
  width: z.int().positive(),
  height: z.int().positive(),
  maximized: z.boolean(),
})

/** How many pixels of the title bar must be on a screen, so that the user can drag the window. */
const MIN_VISIBLE_PIXELS = 60

function isReachable({ x, y, width }: Rectangle): boolean {
  return screen
    .getAllDisplays()
    .some(
      ({ workArea: area }) =>
        x + width > area.x + MIN_VISIBLE_PIXELS &&
        x < area.x + area.width - MIN_VISIBLE_PIXELS &&
        y >= area.y - 8 &&
        y < area.y + area.height - MIN_VISIBLE_PIXELS,
    )
}

/** Reads the saved bounds. They are empty at the first start, and when the window's screen has been unplugged. */
export function loadBounds(file: string): Partial<z.infer<typeof SavedBounds>> {
  try {
    const bounds = SavedBounds.parse(JSON.parse(readFileSync(file, 'utf8')))
    return isReachable(bounds) ? bounds : {}
  } catch {
    return {}
  }
}

export function saveBoundsOnClose(window: BrowserWindow, file: string): void {
  window.on('close', () => {
    try {
      writeFileSync(file, JSON.stringify({ ...window.getNormalBounds(), maximized: window.isMaximized() }))
    } catch {
      // A full disk must not keep the window from closing.
    }
  })
}
