import { atLeast, type ColumnField, type Columns, thresholdIn } from '@contract/dataset'
import { Plus } from 'lucide-react'
import { useId } from 'react'
import { Button } from '../../components/Button'
import { Checkboxes } from '../../components/Checkboxes'
import { type FoundColumns, isOptional, isScale, type Picks, rowKinds, valuesFor } from './column-picks'

const about: Record<ColumnField, { label: string; help: string }> = {
  prompt: { label: 'Prompt', help: 'What a person would ask.' },
  answer: { label: 'Answer', help: 'What the model should say.' },
  reasoning: { label: 'Reasoning', help: 'What it should think first. Optional.' },
  chosen: { label: 'Better answer', help: 'The one that was chosen.' },
  rejected: { label: 'Worse answer', help: 'The one that was rejected.' },
  label: { label: 'Rating', help: 'Whether the answer is good or bad.' },
  text: { label: 'Text', help: 'What the model should write like.' },
  system: { label: 'Instructions', help: 'A system prompt. Optional.' },
  options: { label: 'Options', help: 'The choices of a multiple-choice question. Optional.' },
  history: { label: 'Earlier turns', help: 'The conversation so far. Optional.' },
  image: { label: 'Picture', help: 'The path of a picture that goes with the prompt. Optional.' },
  conversation: { label: 'Conversation', help: 'The ticket or chat that it belongs to.' },
  role: { label: 'Speaker', help: 'Who wrote it.' },
  message: { label: 'Message', help: 'What they wrote.' },
  order: { label: 'Order', help: 'A time or a number. Optional.' },
}

interface ColumnFieldProps {
  field: ColumnField
  columns: Columns['columns']
  /** The 1-based column number in each drop-down, or 0 where none is chosen yet. */
  numbers: number[]
  optional: boolean
  onChange: (numbers: number[]) => void
}

/** The drop-down that picks a field's column. A prompt, options and pictures can have several, which are joined. */
function FieldChoice({ field, columns, numbers, optional, onChange }: ColumnFieldProps) {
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
          <option value={0}>{optional || position > 0 ? 'None' : 'Choose a column'}</option>
          {columns.map(({ name }, index) => (
            <option key={index} value={index + 1}>
              {name || `Column ${index + 1}`}
            </option>
          ))}
        </select>
      ))}
      <span className="muted small">{help}</span>
      {['prompt', 'options', 'image'].includes(field) && !selections.includes(0) && (
        <div className="row">
          <Button variant="quiet" icon={Plus} onClick={() => onChange([...selections, 0])}>
            Join another column
          </Button>
        </div>
      )}
    </div>
  )
}

interface ValueChoiceProps {
  question: string
  help?: string
  values: string[]
  chosen: string[]
  onChange: (chosen: string[]) => void
}

function ValueChoice({ question, help, values, chosen, onChange }: ValueChoiceProps) {
  const id = useId()
  return (
    <div className="stack tighter whole-row" role="group" aria-labelledby={id}>
      <span className="strong" id={id}>
        {question}
      </span>
      <div className="row wrap">
        <Checkboxes all={values} chosen={chosen} label={String} onChange={onChange} />
      </div>
      {help && <span className="muted small">{help}</span>}
    </div>
  )
}

interface ColumnFieldsProps {
  found: FoundColumns
  picks: Picks
  onChange: (change: Partial<Picks>) => void
}

/** Asks what each row holds, and then for the column of each of its fields. */
export function ColumnFields({ found, picks, onChange }: ColumnFieldsProps) {
  const [speakers, labels] = [valuesFor(picks, 'role', found), valuesFor(picks, 'label', found)]
  return (
    <div className="column-fields">
      <div className="stack tighter whole-row">
        <label className="strong" htmlFor="row-kind">
          Each row holds
        </label>
        <select
          id="row-kind"
          className="input compact"
          value={picks.kind}
          onChange={({ target }) => onChange({ kind: target.value as Picks['kind'] })}
        >
          {Object.entries(rowKinds).map(([value, { holds }]) => (
            <option key={value} value={value}>
              {holds}
            </option>
          ))}
        </select>
      </div>
      {rowKinds[picks.kind].fields.map((field) => (
        <FieldChoice
          key={field}
          field={field}
          columns={found.columns}
          optional={isOptional(picks, field)}
          numbers={picks.numbers[field] ?? []}
          onChange={(numbers) => onChange({ numbers: { ...picks.numbers, [field]: numbers } })}
        />
      ))}
      {speakers && (
        <ValueChoice
          question="Whose messages should it learn to write?"
          values={speakers}
          chosen={picks.assistant}
          onChange={(assistant) => onChange({ assistant })}
        />
      )}
      {isScale(labels) && (
        <div className="stack tighter">
          <label className="strong" htmlFor="lowest-good">
            Lowest good rating
          </label>
          <input
            id="lowest-good"
            className="input"
            type="number"
            step="any"
            defaultValue={thresholdIn(picks.good_labels[0] ?? '')}
            onChange={({ target }) => onChange({ good_labels: target.value === '' ? [] : [atLeast(target.value)] })}
          />
          <span className="muted small">Any lower rating is bad.</span>
        </div>
      )}
      {labels && !isScale(labels) && (
        <ValueChoice
          question="Which ratings are good?"
          help="Any other is bad. True and false need no ticks."
          values={labels}
          chosen={picks.good_labels}
          onChange={(good_labels) => onChange({ good_labels })}
        />
      )}
    </div>
  )
}
