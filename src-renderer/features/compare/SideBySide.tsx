import type { ChatReply } from '@contract/chat'
import type { Message } from '@contract/dataset'

/** A prompt, and the replies to it in columns. */
export function SideBySide({ prompt, replies }: { prompt: Message[]; replies: (ChatReply & { name: string })[] }) {
  return (
    <div className="stack snug">
      {prompt.map(({ role, content }, index) => (
        <p key={index} className={role === 'user' ? 'bubble' : 'muted small earlier'} dir="auto">
          {content}
        </p>
      ))}
      <div className="replies many">
        {replies.map(({ name, text, stopped }, index) => (
          <article key={index} className="reply" aria-label={name}>
            <span className="speaker small strong">{name}</span>
            <p dir="auto">{text}</p>
            {!stopped && <span className="muted small">Cut off before it had finished.</span>}
          </article>
        ))}
      </div>
    </div>
  )
}
