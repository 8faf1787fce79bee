import { WhetstoneError } from '@contract/errors'
import type { Model } from '@contract/model'
import { type Picture, pictureExtensions } from '@contract/picture'
import { ArrowUp, ImagePlus, Square, X } from 'lucide-react'
import { useEffect, useEffectEvent, useRef } from 'react'
import { useStore } from '../../api/store'
import { Button, IconButton } from '../../components/Button'
import { FileInput } from '../../components/DataButtons'
import { pictureName, Thumbnail } from '../../components/Pictures'
import { TaskView } from '../../components/Progress'
import { whyTextOnly } from '../models/text-only'
import { attachToMessage, messageDraftOf } from './message-draft'

interface ComposerProps {
  /** The name under which the unsent message is kept. */
  name: string
  /** The models that will answer. Pictures are taken only if all of them can see. */
  models: Model[]
  busy: boolean
  onSend: (text: string, pictures: Picture[]) => void
  onStop: () => void
}

export function Composer({ name, models, busy, onSend, onStop }: ComposerProps) {
  const draft = messageDraftOf(name)
  const { text, pictures } = useStore(draft)
  const isAdding = useStore(draft.adding).status === 'working'
  const field = useRef<HTMLTextAreaElement>(null)
  const chooser = useRef<HTMLInputElement>(null)
  const textOnly = models.find(({ mmproj }) => !mmproj)
  const refusal = textOnly && new WhetstoneError('no_mmproj', ...whyTextOnly(textOnly))
  const attach = (files: File[]) => draft.attach(files, refusal)
  const onDrop = useEffectEvent(attach)
  useEffect(() => {
    attachToMessage.set((files) => onDrop(files))
    return () => attachToMessage.set(null)
  }, [])

  const isUnseen = pictures.length > 0 && textOnly !== undefined
  const ready = !busy && !isAdding && !isUnseen && (text.trim() !== '' || pictures.length > 0)
  const send = () => {
    if (!ready) return
    onSend(text, pictures)
    draft.clear()
    field.current!.focus()
  }
  const remove = (index: number) => {
    draft.change({ pictures: pictures.toSpliced(index, 1) })
    field.current!.focus()
  }

  return (
    <>
      <TaskView task={draft.adding} waiting="Reading the picture" />
      {isUnseen && <p className="caution small">{refusal?.message} Remove them to send this message.</p>}
      <div className="composer">
        {pictures.length > 0 && (
          <ul className="thumbnails attached" aria-label="Pictures to send">
            {pictures.map((picture, index) => (
              <li key={index}>
                <Thumbnail picture={picture} />
                <Button
                  className="button remove"
                  icon={X}
                  aria-label={`Remove ${pictureName(picture)}`}
                  onClick={() => remove(index)}
                />
              </li>
            ))}
          </ul>
        )}
        {models.length > 0 && !textOnly && (
          <IconButton label="Add a picture" icon={ImagePlus} onClick={() => chooser.current!.click()} />
        )}
        <FileInput ref={chooser} accept={pictureExtensions.map((each) => `.${each}`).join()} onFiles={attach} />
        <textarea
          ref={field}
          rows={1}
          dir="auto"
          aria-label="Message"
          placeholder={
            textOnly || models.length === 0 ? 'Write a message' : 'Write a message, or drop or paste a picture'
          }
          value={text}
          onChange={(event) => draft.change({ text: event.target.value })}
          onPaste={(event) => {
            // Cells copied from a spreadsheet come as text and also as a picture of them. The text is what is meant.
            const { files, types } = event.clipboardData
            if (files.length === 0 || (types.includes('text/plain') && types.includes('text/html'))) return
            event.preventDefault()
            attach([...files])
          }}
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
    </>
  )
}
