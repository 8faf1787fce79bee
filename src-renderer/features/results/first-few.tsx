import { useState } from 'react'
import { Button } from '../../components/Button'
import { formatCount } from '../../components/format'

/** Cuts a long list to its first `few` items. Returns those to show, and a button that switches to all and back. */
export function useFirstFew<Item>(items: Item[], few: number, nouns: string) {
  const [isWhole, setWhole] = useState(false)
  const button = items.length > few && (
    <Button variant="quiet" aria-expanded={isWhole} onClick={() => setWhole(!isWhole)}>
      {isWhole ? 'Show fewer' : `Show all ${formatCount(items.length)} ${nouns}`}
    </Button>
  )
  return { shown: isWhole ? items : items.slice(0, few), button }
}
