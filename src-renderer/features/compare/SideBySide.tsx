import type { ChatReply } from '@contract/chat'
import type { Message } from '@contract/dataset'
import { Illustrated } from '../../components/Pictures'

interface SideBySideProps {
  prompt: Message[]
  /** The right answer, where there is one. Each reply's `score` is then from 0 to 1. */
  answer?: string | undefined
  replies: (ChatReply & { name: string; score?: number | undefined })[]
  /** Whether a score only says how like the answer a reply is, so that none is simply right or wrong. */
  isGraded?: boolean
}

function Mark({ score, isGraded }: { score: number; isGraded: boolean | undefined }) {
  if (isGraded) return <span className="status">Scores {score.toFixed(2)}</span>
  return score === 1 ? <span className="status finished">Right</span> : <span className="status">Wrong</span>
}

/** A prompt, and the replies to it in columns. */
export function SideBySide({ prompt, answer, replies, isGraded }: SideBySideProps) {
  return (
    <div className="stack snug">
      {prompt.map(({ role, content, pictures }, index) => (
        <p key={index} className={role === 'user' ? 'bubble' : 'muted small earlier'} dir="auto">
          <Illustrated {...{ content, pictures }} />
        </p>
      ))}
      {answer !== undefined && (
        <p className="earlier">
          <span className="muted">The right answer:</span> <bdi className="strong">{answer}</bdi>
        </p>
      )}
      <div className="replies many">
        {replies.map(({ name, text, stopped, score }, index) => (
          <article key={index} className="reply" aria-label={name}>
            <span className="speaker small strong row spread wrap">
              {name}
              {score !== undefined && <Mark {...{ score, isGraded }} />}
            </span>
            <p dir="auto">{text}</p>
            {!stopped && <span className="muted small">Cut off before it had finished.</span>}
          </article>
        ))}
      </div>
    </div>
  )
}
