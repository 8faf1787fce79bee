import '../episodes/episodes.css'
import './chat.css'
import { calledFunction } from '@contract/dataset'
import { isRawText } from '@contract/methods'
import type { Picture } from '@contract/picture'
import { isActive, type Run } from '@contract/run'
import { useQuery } from '@tanstack/react-query'
import { MessageSquare, SquarePen } from 'lucide-react'
import { Switch } from 'radix-ui'
import { useEffect, useRef } from 'react'
import { datasetsQuery, modelsQuery, samplesQuery } from '../../api/queries'
import { memoizeByKey, useStore } from '../../api/store'
import { Button, Spinner } from '../../components/Button'
import { formatCount } from '../../components/format'
import { FailureNotice } from '../../components/Notice'
import { Empty } from '../../components/Page'
import { Illustrated } from '../../components/Pictures'
import { ChatOptions } from './ChatOptions'
import { Composer } from './Composer'
import { type Answer, Conversation, hasTools, type Side } from './conversation'

const conversationOf = memoizeByKey((target) => new Conversation(target))
const names: Record<Side, string> = { tuned: 'Your fine-tune', original: 'Original model' }

/** Returns a suggested prompt if the run trained on one of the sample datasets. */
function useSuggestion(run: Run): string | undefined {
  const dataset = useQuery(datasetsQuery).data?.find(({ path }) => path === run.recipe.data)
  const samples = useQuery(samplesQuery).data
  return samples?.find(({ name, path }) => name === dataset?.name || path === run.recipe.data)?.try_prompt
}

function whereCallsGo({ recipe: { mcp_folder } }: Run): string {
  return mcp_folder
    ? `Its calls go to a new copy of ${mcp_folder} for each message. The folder itself is not changed.`
    : 'Its calls to your tools are really made.'
}

function Reply({ side, answer, onRetry }: { side: Side; answer: Answer; onRetry?: () => unknown }) {
  const { text, state, failure, exchanges = [] } = answer
  return (
    <article
      className={`reply ${side}`}
      aria-label={names[side]}
      aria-busy={state === 'waiting' || state === 'writing'}
    >
      <span className="speaker small strong">{names[side]}</span>
      {exchanges.map(({ tool_calls, content, pictures }, index) => (
        <span key={index} className={tool_calls ? 'action small' : 'observation small muted'}>
          {tool_calls ? JSON.stringify(calledFunction(tool_calls[0])) : <Illustrated {...{ content, pictures }} />}
        </span>
      ))}
      {state === 'waiting' ? <Spinner /> : <p dir="auto">{text}</p>}
      {state === 'complete' && !text.trim() && <span className="muted small">It ended its turn without a word.</span>}
      {state === 'truncated' && !failure && <span className="muted small">Cut off before it had finished.</span>}
      {failure && <FailureNotice failure={failure} onRetry={onRetry} />}
    </article>
  )
}

function Thread({ run, step }: { run: Run; step: number | undefined }) {
  const target = step === undefined ? run.run : `${run.run}@${step}`
  const conversation = conversationOf(target)
  const models = useQuery(modelsQuery).data?.filter(({ id }) => id === run.model_id) ?? []
  const { turns, busy, compare, tools: wantsTools } = useStore(conversation)
  const tools = wantsTools && !compare
  const suggestion = useSuggestion(run)
  const sides: Side[] = compare ? ['tuned', 'original'] : ['tuned']

  // Keep the log scrolled to the bottom as a reply streams in, unless the user has scrolled up to read.
  const log = useRef<HTMLDivElement>(null)
  const following = useRef(true)
  useEffect(() => {
    if (following.current) log.current!.scrollTop = log.current!.scrollHeight
  }, [turns])
  const send = (prompt: string, pictures?: Picture[]) => {
    following.current = true
    conversation.send(run, prompt, pictures)
  }

  return (
    <div className="chat">
      <div className="row">
        <label className="row grow">
          <Switch.Root
            className="switch"
            checked={compare}
            disabled={busy}
            onCheckedChange={(on) => conversation.compare(run, on)}
          >
            <Switch.Thumb />
          </Switch.Root>
          Compare with the original model
        </label>
        {hasTools(run) && (
          <label className="row">
            <Switch.Root
              className="switch"
              checked={tools}
              disabled={busy}
              onCheckedChange={(on) => conversation.change({ tools: on, compare: false })}
            >
              <Switch.Thumb />
            </Switch.Root>
            Use its tools
          </label>
        )}
        {step !== undefined && <span className="status">Step {formatCount(step)}</span>}
        <ChatOptions conversation={conversation} />
        <Button
          variant="quiet"
          icon={SquarePen}
          disabled={busy || turns.length === 0}
          onClick={() => conversation.change({ turns: [] })}
        >
          New chat
        </Button>
      </div>
      <div
        ref={log}
        className="log stack"
        role="log"
        aria-label="Conversation"
        onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
          following.current = scrollHeight - scrollTop - clientHeight < 40
        }}
      >
        {turns.length === 0 && (
          <Empty
            icon={MessageSquare}
            title="See what it learnt"
            text={
              isRawText(run.recipe.method)
                ? 'Type the opening of a text, and it writes on from there.'
                : hasTools(run) && tools
                  ? 'Give it a task for your tools.'
                  : run.data?.pictures
                    ? 'Show it a picture that it has not trained on.'
                    : 'Ask something like your examples, but not one of them word for word.'
            }
          >
            {suggestion && (
              <button className="suggestion" onClick={() => send(suggestion)}>
                {suggestion}
              </button>
            )}
          </Empty>
        )}
        {turns.map((turn, index) => (
          <div key={index} className="stack snug">
            <p className="bubble" dir="auto">
              <Illustrated content={turn.prompt} pictures={turn.pictures} />
            </p>
            <div className="replies">
              {sides.map(
                (side) =>
                  turn[side] && (
                    <Reply
                      key={side}
                      side={side}
                      answer={turn[side]}
                      onRetry={busy || turn !== turns.at(-1) ? undefined : () => conversation.answer(run, [side])}
                    />
                  ),
              )}
            </div>
          </div>
        ))}
      </div>
      {hasTools(run) && tools && <p className="muted small">{whereCallsGo(run)}</p>}
      <Composer name={target} models={models} busy={busy} onSend={send} onStop={() => conversation.stop()} />
    </div>
  )
}

export function Chat({ run, step }: { run: Run; step: number | undefined }) {
  if (run.checkpoint !== null) return <Thread run={run} step={step} />
  const text = isActive(run.status)
    ? 'You can chat with the model once the run has saved a checkpoint. Pausing it saves one.'
    : 'This run ended before it had learnt anything to keep.'
  return <Empty icon={MessageSquare} title="Nothing to chat with" text={text} />
}
