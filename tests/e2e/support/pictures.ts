import { join } from 'node:path'
import type { Locator } from 'playwright-core'
import { expect } from 'vitest'
import { eventually } from '../../support/cli'
import { writePicture } from '../../support/vision'

/** Writes a folder for each of two colours. Most pictures are grey, so that some held-out ones must come out wrong. */
export async function writeClasses(parent: string, each: number): Promise<string> {
  const folder = join(parent, 'photos')
  for (const [offset, label] of ['teal', 'orange'].entries()) {
    for (let index = 0; index < each; index++) {
      const drawing = { colour: index % 4 ? 'grey' : label, width: 40 + 2 * index + offset }
      await writePicture(join(folder, label, `${index}.png`), drawing)
    }
  }
  return folder
}

/** Scrolls to an element, waits until the browser has decoded its first picture, and returns that one's alt text. */
export async function drawn(element: Locator): Promise<string> {
  await element.scrollIntoViewIfNeeded()
  const picture = element.locator('img').first()
  const width = () => picture.evaluate((image) => (image as unknown as { naturalWidth: number }).naturalWidth)
  await eventually(async () => expect(await width()).toBeGreaterThan(0))
  return (await picture.getAttribute('alt'))!
}
