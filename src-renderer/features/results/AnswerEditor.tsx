/** The controls that show a row's answer and let the user correct it. */
import { Pencil } from 'lucide-react'
import { useId, useState } from 'react'
import { Button } from '../../components/Button'

interface EditorProps {
  /** Names the control for a screen reader. */
  label: string
  answer: string
  onChange: (answer: string) => void
}

export function LabelChooser({ label, answer, labels, onChange }: EditorProps & { labels: string[] }) {
  // A held-out row may have a label that no training row has.
  const choices = [...new Set([...labels, answer])].sort((a, b) => a.localeCompare(b, undefined, { numeric: true }))
  return (
    <select className="input" aria-label={label} value={answer} onChange={({ target }) => onChange(target.value)}>
      {choices.map((choice) => (
        <option key={choice} value={choice}>
          {choice}
        </option>
      ))}
    </select>
  )
}

interface TextEditorProps extends EditorProps {
  isJson: boolean
  /** Why the answer cannot be saved as it stands. */
  fault: string | undefined
}

/** Shows an answer as text until the user edits it. Each keystroke is kept, so there is nothing to confirm or lose. */
export function TextEditor({ label, answer, isJson, fault, onChange }: TextEditorProps) {
  const [isEditing, setEditing] = useState(false)
  const faultId = useId()
  const className = isJson ? 'user-text code' : 'user-text'
  return (
    <div className="stack tighter">
      {isEditing ? (
        <textarea
          className={`input ${className}`}
          aria-label={label}
          aria-invalid={fault !== undefined}
          aria-describedby={faultId}
          autoFocus
          dir="auto"
          spellCheck={!isJson}
          value={answer}
          onChange={({ target }) => onChange(target.value)}
        />
      ) : (
        <p className={className} dir="auto">
          {answer}
        </p>
      )}
      <div className="row">
        <Button icon={isEditing ? undefined : Pencil} onClick={() => setEditing(!isEditing)}>
          {isEditing ? 'Done' : 'Edit'}
        </Button>
        <span id={faultId} className="fault small" aria-live="polite">
          {fault}
        </span>
      </div>
    </div>
  )
}
