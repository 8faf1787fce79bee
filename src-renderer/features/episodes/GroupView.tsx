import './episodes.css'
import type { Episode, Group, Turn } from '@contract/agent'
import { picturesIn } from '@contract/picture'
import { formatReward } from '../../components/format'
import { Illustrated } from '../../components/Pictures'
import { formatCalls } from '../agent/calls'

function TurnView({ turn: { action, observation, pictures, reward, valid, reason } }: { turn: Turn }) {
  return (
    <li className="stack tighter">
      <p className={valid ? 'action' : 'action invalid'} dir="auto">
        {action || '(an empty reply)'}
      </p>
      {observation !== null && (
        <p className="observation muted" dir="auto">
          <Illustrated content={observation} pictures={pictures} />
        </p>
      )}
      {!valid && observation === null && <span className="caution">Invalid, so it was sampled again. {reason}</span>}
      {valid && reason && <span className={reward > 0 ? 'muted' : 'caution'}>{reason}</span>}
      {reward !== 0 && <span className="figures strong">Reward {formatReward(reward)}</span>}
    </li>
  )
}

function EpisodeView({ episode, isBest }: { episode: Episode; isBest: boolean }) {
  const { attempt, reward, status, hinted, failure, turns } = episode
  return (
    <article className="card stack snug episode small" aria-label={`Episode ${attempt + 1}`} data-best={isBest}>
      <div className="row spread">
        <span className="muted">
          Episode {attempt + 1}
          {hinted && ', with a hint'}
        </span>
        <span className={isBest ? 'status finished' : 'status'}>
          {reward === null ? 'Abandoned' : formatReward(reward)}
        </span>
      </div>
      <ol className="stack snug">
        {turns.map((turn, index) => (
          <TurnView key={index} turn={turn} />
        ))}
      </ol>
      {status === 'truncated' && <span className="muted">It ran out of turns or of room.</span>}
      {failure && <span className="caution failure">{failure}</span>}
    </article>
  )
}

/** What an episode must do to earn the task's reward. A task's other columns are the environment's own business. */
function Expectations({ task: { calls, answer, check, criteria } }: Pick<Group, 'task'>) {
  const asText = (value: unknown) => (typeof value === 'string' || value == null ? value : JSON.stringify(value))
  const rows = {
    'Expected calls': Array.isArray(calls) && calls.length === 0 ? 'None' : (formatCalls(calls) ?? asText(calls)),
    'Expected answer': answer,
    'Checked afterwards': asText(check),
    'Judged by': asText(criteria),
  }
  return Object.entries(rows).map(
    ([label, text]) =>
      text && (
        <p key={label} className="task small">
          <span className="muted">{label}:</span> <code>{text}</code>
        </p>
      ),
  )
}

/** Shows a task and its episodes side by side, highest reward first. */
export function GroupView({ group: { task, episodes } }: { group: Group }) {
  const ranked = episodes.toSorted((one, other) => (other.reward ?? -1e300) - (one.reward ?? -1e300))
  const best = ranked[0]?.reward
  const rewardsDiffer = ranked.some(({ reward }) => reward !== null && reward !== best)
  return (
    <div className="stack snug">
      <p className="task" dir="auto">
        <span className="strong">
          <Illustrated content={task.prompt.at(-1)?.content ?? ''} pictures={picturesIn(task.prompt)} />
        </span>
      </p>
      <Expectations task={task} />
      <div className="episodes" tabIndex={0} role="group" aria-label="Episodes side by side">
        {ranked.map((episode) => (
          <EpisodeView key={episode.attempt} episode={episode} isBest={rewardsDiffer && episode.reward === best} />
        ))}
      </div>
    </div>
  )
}
