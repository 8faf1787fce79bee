import { ArrowUp, Square } from 'lucide-react'
import { useRef, useState } from 'react'
import { IconButton } from '../../components/Button'

interface ComposerProps {
  busy: boolean
  onSend: (prompt: string) => void
  onStop: () => void
}

export function Composer({ busy, onSend, onStop }: ComposerProps) {
  const [text, setText] = useState('')
  const field = useRef<HTMLTextAreaElement>(null)
  const ready = !busy && text.trim() !== ''
  const send = () => {
    if (!ready) return
    onSend(text)
    setText('')
    field.current!.focus()
  }

  return (
    <div className="composer">
      <textarea
        ref={field}
        rows={1}
        dir="auto"
        aria-label="Message"
        placeholder="Write a message"
        value={text}
        onChange={(event) => setText(event.target.value)}
        onKeyDown={(event) => {
          if (event.key === 'Escape') onStop()
          // During IME composition, Enter selects a candidate and must not send the message.
          if (event.key !== 'Enter' || event.shiftKey || event.nativeEvent.isComposing) return
          event.preventDefault()
          send()
        }}
      />
      {busy ? (
        <IconButton label="Stop the reply" variant="plain" icon={Square} onClick={onStop} />
      ) : (
        <IconButton label="Send" variant="primary" icon={ArrowUp} disabled={!ready} onClick={send} />
      )}
    </div>
  )
}
