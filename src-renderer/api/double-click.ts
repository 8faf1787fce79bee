/**
 * Makes a double click on a button or a link act once. By its second click, the button has often been replaced by
 * Cancel or by the next screen, so that click is dropped wherever it lands. The same goes for a held Enter key.
 */

/** The usual limit on the time between the two clicks of a double click. */
const DOUBLE_CLICK_MS = 500

/** A control with `data-repeats`, such as a pager's, counts every click. So does a switch. */
function buttonAt({ target }: Event): Element | null {
  return target instanceof Element ? target.closest(':is(button, a):not([data-repeats], [role=switch])') : null
}

function drop(event: Event): void {
  event.preventDefault()
  event.stopImmediatePropagation()
}

export function ignoreRepeatedPresses(): void {
  /** The last press that was let through, if it was on a button, with the label that the button had then. */
  let first: { press: MouseEvent; label: string | null } | null = null
  let isRepeat = false

  function repeatsFirst(press: MouseEvent): boolean {
    if (!first) return false
    // `detail` counts the clicks of a series, by the system's own double-click speed.
    if (press.detail > 1) return true
    // Some input devices report each click as a first one. Those count if the button changed under a still pointer.
    const isStill = press.x === first.press.x && press.y === first.press.y
    const isQuick = press.timeStamp - first.press.timeStamp < DOUBLE_CLICK_MS
    return isStill && isQuick && buttonAt(press)?.textContent !== first.label
  }

  // Tabs act on `mousedown`, which also moves the focus.
  const onPress = (press: MouseEvent) => {
    isRepeat = repeatsFirst(press)
    if (isRepeat) return drop(press)
    const button = buttonAt(press)
    first = button && { press, label: button.textContent }
  }
  // A click from the keyboard has a `detail` of 0.
  const onClick = (click: MouseEvent) => isRepeat && click.detail > 0 && drop(click)
  const onKey = (key: KeyboardEvent) => key.repeat && key.key === 'Enter' && buttonAt(key) && drop(key)
  addEventListener('mousedown', onPress, { capture: true })
  addEventListener('click', onClick, { capture: true })
  addEventListener('keydown', onKey, { capture: true })
}
