import type { ChatReply } from '@contract/chat'
import type { Message } from '@contract/dataset'

interface SideBySideProps {
  prompt: Message[]
  /** The right answer, where there is one. Each reply's `mark` then says how it did. */
  answer?: string | undefined
  replies: (ChatReply & { name: string; mark?: string | undefined })[]
}

/** A prompt, and the replies to it in columns. */
export function SideBySide({ prompt, answer, replies }: SideBySideProps) {
  return (
    <div className="stack snug">
      {prompt.map(({ role, content }, index) => (
        <p key={index} className={role === 'user' ? 'bubble' : 'muted small earlier'} dir="auto">
          {content}
        </p>
      ))}
      <div className="replies many">
        {answer !== undefined && (
          <article className="reply answer" aria-label="The right answer">
            <span className="speaker small strong">The right answer</span>
            <p dir="auto">{answer}</p>
          </article>
        )}
        {replies.map(({ name, text, stopped, mark }, index) => (
          <article key={index} className="reply" aria-label={name}>
            <span className="speaker small strong row spread">
              {name}
              {mark && <span className="status">{mark}</span>}
            </span>
            <p dir="auto">{text}</p>
            {!stopped && <span className="muted small">Cut off before it had finished.</span>}
          </article>
        ))}
      </div>
    </div>
  )
}
