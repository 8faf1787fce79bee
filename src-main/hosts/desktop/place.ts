/** The window opens where it was closed. */
import { readFileSync, writeFileSync } from 'node:fs'
import { type BrowserWindow, type Rectangle, screen } from 'electron'
import { z } from 'zod'

const Place = z.object({
  x: z.int(),
  y: z.int(),
  width: z.int().positive(),
  height: z.int().positive(),
  maximized: z.boolean(),
})

/** Pixels of the title bar that must be on a screen, for the window to be dragged by. */
const GRIP = 60

function isReachable({ x, y, width }: Rectangle): boolean {
  return screen
    .getAllDisplays()
    .some(
      ({ workArea: area }) =>
        x + width > area.x + GRIP &&
        x < area.x + area.width - GRIP &&
        y >= area.y - 8 &&
        y < area.y + area.height - GRIP,
    )
}

/** Nothing at the first start, or when its screen has been unplugged. */
export function lastPlace(file: string): Partial<z.infer<typeof Place>> {
  try {
    const place = Place.parse(JSON.parse(readFileSync(file, 'utf8')))
    return isReachable(place) ? place : {}
  } catch {
    return {}
  }
}

export function rememberPlace(window: BrowserWindow, file: string): void {
  window.on('close', () => {
    try {
      writeFileSync(file, JSON.stringify({ ...window.getNormalBounds(), maximized: window.isMaximized() }))
    } catch {
      // A full disk must not keep the window from closing.
    }
  })
}
