import { SlidersHorizontal } from 'lucide-react'
import { Popover } from 'radix-ui'
import { useStore } from '../../api/store'
import { Button } from '../../components/Button'
import type { Conversation } from './conversation'

export function ChatOptions({ conversation }: { conversation: Conversation }) {
  const { system, temperature } = useStore(conversation)
  return (
    <Popover.Root>
      <Popover.Trigger asChild>
        <Button variant="quiet" icon={SlidersHorizontal}>
          Options
        </Button>
      </Popover.Trigger>
      <Popover.Content className="popover stack" align="end" sideOffset={6} aria-label="Chat options">
        <label className="stack tighter">
          <span className="strong">Instructions</span>
          <textarea
            className="input"
            rows={3}
            value={system}
            onChange={(event) => conversation.change({ system: event.target.value })}
          />
          <span className="muted small">
            A system prompt. Left empty, it is the one from the run's settings, if there was one. The original model
            gets the same.
          </span>
        </label>
        <label className="stack tighter">
          <span className="row spread">
            <span className="strong">Variety</span>
            <span className="muted figures">{temperature.toFixed(1)}</span>
          </span>
          <input
            type="range"
            min={0}
            max={1.5}
            step={0.1}
            value={temperature}
            onChange={(event) => conversation.change({ temperature: event.target.valueAsNumber })}
          />
          <span className="muted small">The temperature. At 0 the same prompt gets the same answer.</span>
        </label>
      </Popover.Content>
    </Popover.Root>
  )
}
