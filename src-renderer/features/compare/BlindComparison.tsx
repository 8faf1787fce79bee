import { ArrowDown, ArrowLeft, ArrowRight, Undo2 } from 'lucide-react'
import { useEffect, useRef } from 'react'
import { Button } from '../../components/Button'
import { Section } from '../../components/Page'
import { SideBySide } from './SideBySide'
import { finish, record, undo } from './judging'
import type { Comparison } from './state'

const choices = [
  { verdict: 'left', key: 'ArrowLeft', icon: ArrowLeft, label: 'A is better' },
  { verdict: 'tie', key: 'ArrowDown', icon: ArrowDown, label: 'About the same' },
  { verdict: 'right', key: 'ArrowRight', icon: ArrowRight, label: 'B is better' },
] as const

/** A blind A/B test. It shows one prompt at a time, with the two replies anonymous and on random sides. */
export function BlindComparison({ comparison }: { comparison: Comparison }) {
  const { pair, rounds, verdicts } = comparison.judgings[0]!
  const { prompt, swapped } = rounds[verdicts.length]!

  const area = useRef<HTMLDivElement>(null)
  useEffect(() => area.current!.focus(), [prompt])

  return (
    <Section
      title="Which reply is better?"
      aside={
        <span className="muted figures">
          {verdicts.length + 1} of {rounds.length}
        </span>
      }
    >
      <div
        ref={area}
        className="stack snug judge"
        role="group"
        aria-label="Judge with the arrow keys"
        tabIndex={-1}
        onKeyDown={(event) => {
          const verdict = choices.find(({ key }) => key === event.key)?.verdict
          if ((!verdict && event.key !== 'Backspace') || event.altKey || event.ctrlKey || event.metaKey) return
          event.preventDefault()
          // Ignore auto-repeat, or holding a key down would vote on replies that the user has not read.
          if (event.repeat) return
          if (verdict) record(comparison, [...verdicts, verdict])
          else undo(comparison)
        }}
      >
        <SideBySide
          prompt={comparison.prompts[prompt]!}
          replies={(swapped ? pair.toReversed() : pair).map((contender, side) => ({
            ...comparison.replies[contender]![prompt]!,
            name: side ? 'Reply B' : 'Reply A',
          }))}
        />
        <div className="row wrap">
          {choices.map(({ verdict, key, icon, label }) => (
            <Button
              key={key}
              icon={icon}
              aria-keyshortcuts={key}
              onClick={() => record(comparison, [...verdicts, verdict])}
            >
              {label}
            </Button>
          ))}
          <span className="grow" />
          <Button
            variant="quiet"
            icon={Undo2}
            aria-keyshortcuts="Backspace"
            disabled={verdicts.length === 0}
            onClick={() => undo(comparison)}
          >
            Undo
          </Button>
          <Button variant="quiet" onClick={() => finish(comparison)}>
            Finish now
          </Button>
        </div>
        <p className="muted small">Use the arrow keys, and Backspace to undo.</p>
      </div>
    </Section>
  )
}
