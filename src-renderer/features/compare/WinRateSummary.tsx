import { winRate } from '@contract/comparison'
import { useMutation } from '@tanstack/react-query'
import { Save, Undo2 } from 'lucide-react'
import { useEffect } from 'react'
import { call } from '../../api/connection'
import { datasetsQuery, queryClient } from '../../api/queries'
import { links } from '../../api/route'
import { Button } from '../../components/Button'
import { formatPercent, plural } from '../../components/format'
import { FailureNotice, Notice } from '../../components/Notice'
import { Figure, Section } from '../../components/Page'
import { decidedRounds, undo } from './judging'
import type { Comparison } from './state'

/** Shows the win rate of a finished blind comparison, and offers to save the choices as preference pairs. */
export function WinRateSummary({ comparison }: { comparison: Comparison }) {
  const { contenders, prompts, replies, judgings } = comparison
  const state = judgings[0]!
  const [first, second] = state.pair.map((contender) => contenders[contender]!.name) as [string, string]
  const choices = decidedRounds(state)
  const wins = choices.filter(({ winner }) => winner === state.pair[0]).length
  // Prompts with identical replies were never shown. Count them as ties, up to the prompt where the user stopped.
  const reached = state.rounds[state.verdicts.length]?.prompt ?? prompts.length
  const [ties, losses] = [reached - choices.length, choices.length - wins]
  const { rate, low, high } = winRate(wins, ties, losses)

  // The last choice takes the judging off the screen, and the focus with it. Backspace must still undo that choice.
  useEffect(() => {
    const onKey = ({ key, target, repeat }: KeyboardEvent) =>
      key === 'Backspace' && target === document.body && !repeat && undo(comparison)
    addEventListener('keydown', onKey)
    return () => removeEventListener('keydown', onKey)
  }, [comparison])

  const saving = useMutation({
    mutationFn: () =>
      call('comparisons.save', {
        name: `Choices between ${first} and ${second}`,
        choices: choices.map(({ prompt, winner, loser }) => ({
          prompt: prompts[prompt]!,
          chosen: replies[winner]![prompt]!.text,
          rejected: replies[loser]![prompt]!.text,
        })),
      }),
    onSuccess: () => queryClient.invalidateQueries(datasetsQuery),
  })

  return (
    <Section title="Your verdict">
      <Notice
        tone={low > 0.5 ? 'success' : high < 0.5 ? 'warning' : 'info'}
        title={
          low > 0.5 || high < 0.5
            ? `You prefer “${low > 0.5 ? first : second}” by more than chance would give.`
            : `${plural(reached, 'prompt')} cannot tell these two apart.`
        }
      />
      <dl className="figure-row">
        <Figure label="Win rate" value={formatPercent(rate)} note={`of “${first}” over “${second}”`} />
        <Figure
          label="95% interval"
          value={`${formatPercent(low)} to ${formatPercent(high)}`}
          note="a tie counts as half a win"
        />
        <Figure label="Won, tied, lost" value={`${wins}, ${ties}, ${losses}`} note="equal replies are ties" />
      </dl>
      {saving.error && <FailureNotice failure={saving.error} />}
      {saving.data && (
        <Notice
          tone="success"
          title={`Saved as a dataset of ${plural(saving.data.rows, 'pair')}, which a new fine-tune offers.`}
          detail="A run that trains on them has seen these prompts, so judge it on others."
        >
          <a className="button plain" href={links.datasets}>
            See your datasets
          </a>
        </Notice>
      )}
      <div className="row wrap">
        {!saving.data && (
          <Button icon={Save} disabled={choices.length === 0} busy={saving.isPending} onClick={() => saving.mutate()}>
            Save my choices as preference pairs
          </Button>
        )}
        <Button
          variant="quiet"
          icon={Undo2}
          aria-keyshortcuts="Backspace"
          disabled={state.verdicts.length === 0}
          onClick={() => undo(comparison)}
        >
          Undo the last choice
        </Button>
      </div>
    </Section>
  )
}
