import { Trash2 } from 'lucide-react'
import { useState } from 'react'
import { Button, IconButton } from '../../components/Button'
import { Confirm } from '../../components/Dialog'
import { formatDateTime, plural } from '../../components/format'
import { Section } from '../../components/Page'
import { type Comparison, countChoices, discard, show } from './state'

/** The comparisons that newer replies took off the screen. */
export function EarlierComparisons({ earlier }: { earlier: Comparison[] }) {
  const [asked, setAsked] = useState<Comparison | null>(null)
  if (earlier.length === 0) return null
  return (
    <Section title="Earlier comparisons">
      <ul className="list">
        {earlier.map((comparison) => (
          <li key={comparison.asked_at} className="item">
            <span className="grow lines">
              <span className="strong clip">{comparison.contenders.map(({ name }) => name).join(', ')}</span>
              <span className="muted small">
                {plural(countChoices(comparison), 'choice')} on {plural(comparison.prompts.length, 'prompt')} ·{' '}
                {formatDateTime(comparison.asked_at)}
              </span>
            </span>
            <Button onClick={() => show(comparison)}>Open</Button>
            <IconButton label="Delete this comparison" icon={Trash2} onClick={() => setAsked(comparison)} />
          </li>
        ))}
      </ul>
      {asked && (
        <Confirm
          title="Delete this comparison?"
          verb="Delete"
          action={() => discard(asked)}
          onClose={() => setAsked(null)}
        >
          Its replies and your {plural(countChoices(asked), 'choice')} will be gone. Pairs that you saved stay.
        </Confirm>
      )}
    </Section>
  )
}
