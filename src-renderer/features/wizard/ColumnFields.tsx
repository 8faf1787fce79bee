import type { ColumnField, ColumnMap, Columns } from '@contract/dataset'
import { Plus } from 'lucide-react'
import { Button } from '../../components/Button'

const about: Record<ColumnField | 'options' | 'history', { label: string; help: string }> = {
  prompt: { label: 'Prompt', help: 'What a person would ask.' },
  answer: { label: 'Answer', help: 'What the model should say.' },
  reasoning: { label: 'Reasoning', help: 'What it should think first. Optional.' },
  chosen: { label: 'Better answer', help: 'The one that was chosen.' },
  rejected: { label: 'Worse answer', help: 'The one that was rejected.' },
  label: { label: 'Rating', help: 'True for a good answer, false for a bad one.' },
  text: { label: 'Text', help: 'What the model should write like.' },
  system: { label: 'Instructions', help: 'A system prompt. Optional.' },
  options: { label: 'Options', help: 'The choices of a multiple-choice question. Optional.' },
  history: { label: 'Earlier turns', help: 'The conversation so far. Optional.' },
  conversation: { label: 'Conversation', help: 'The ticket or chat that it belongs to.' },
  role: { label: 'Speaker', help: 'Who wrote it.' },
  message: { label: 'Message', help: 'What they wrote.' },
  order: { label: 'Order', help: 'A time or a number. Optional.' },
}

export const isOptional = (field: ColumnField) => ['system', 'reasoning', 'options', 'history', 'order'].includes(field)

/** Returns the 1-based numbers of a field's columns. Columns are chosen by number because two can share a name. */
export function numbersOf(chosen: ColumnMap[ColumnField], columns: Columns['columns']): number[] {
  return [chosen ?? []]
    .flat()
    .map((column) => (typeof column === 'number' ? column : columns.findIndex(({ name }) => name === column) + 1))
}

interface ColumnFieldProps {
  field: ColumnField
  columns: Columns['columns']
  /** The 1-based column number in each drop-down, or 0 where none is chosen yet. */
  numbers: number[]
  onChange: (numbers: number[]) => void
}

/** The drop-down that picks a field's column. A prompt can have several, whose text is joined. */
export function FieldChoice({ field, columns, numbers, onChange }: ColumnFieldProps) {
  const selections = numbers.length > 0 ? numbers : [0]
  const { label, help } = about[field]
  return (
    <div className="stack tighter">
      <label className="strong" htmlFor={`column-${field}-0`}>
        {label}
      </label>
      {selections.map((number, position) => (
        <select
          key={position}
          id={`column-${field}-${position}`}
          aria-label={position > 0 ? `${label}, part ${position + 1}` : undefined}
          className="input"
          value={number}
          onChange={({ target }) => onChange(selections.with(position, Number(target.value)))}
        >
          <option value={0}>{isOptional(field) || position > 0 ? 'None' : 'Choose a column'}</option>
          {columns.map(({ name }, index) => (
            <option key={index} value={index + 1}>
              {name || `Column ${index + 1}`}
            </option>
          ))}
        </select>
      ))}
      <span className="muted small">{help}</span>
      {field === 'prompt' && !selections.includes(0) && (
        <div className="row">
          <Button variant="quiet" icon={Plus} onClick={() => onChange([...selections, 0])}>
            Join another column
          </Button>
        </div>
      )}
    </div>
  )
}
