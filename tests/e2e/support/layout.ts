import type { Page } from 'playwright-core'

/** Lists what does not fit the window: ordinary words that are broken across lines, and any sideways scroll. */
export function layoutFaults(page: Page): Promise<string[]> {
  return page.evaluate(() => {
    const faults: string[] = []
    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT)
    const range = document.createRange()
    while (texts.nextNode()) {
      const text = texts.currentNode
      if (!text.parentElement!.checkVisibility() || text.parentElement!.closest('.sidebar .label')) continue
      for (const { 0: word, index } of text.textContent!.matchAll(
        /(?<!\S)(\p{L}{2,14}|[\d.]{2,8})(?=[.,:]?(\s|$))/gu,
      )) {
        range.setStart(text, index)
        range.setEnd(text, index + word.length)
        if (new Set([...range.getClientRects()].map(({ top }) => top)).size > 1) faults.push(`"${word}" is broken`)
      }
    }
    for (const area of document.querySelectorAll('html, main, dialog[open]'))
      if (area.scrollWidth > area.clientWidth + 1) faults.push(`${area.localName} scrolls sideways`)
    return faults
  })
}
