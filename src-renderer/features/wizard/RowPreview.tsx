import type { DataRow, Message } from '@contract/dataset'
import type { Picture } from '@contract/picture'
import { plural } from '../../components/format'
import { Illustrated } from '../../components/Pictures'
import { formatCalls } from '../agent/calls'

interface Part {
  speaker: string
  text: string
  pictures?: Picture[] | undefined
  /** `learnt` highlights text that is trained on. `faded` is for context, or for an answer to avoid. */
  look?: 'learnt' | 'faded'
}

const speakers: Record<Message['role'], string> = {
  system: 'Instructions',
  user: 'Prompt',
  assistant: 'Answer',
  tool: 'Tool result',
}

const MAX_CHARACTERS = 700
const MAX_PARTS = 8

/** Converts messages to parts. `answers` overrides the label and look of the assistant's trained messages. */
function messageParts(messages: Message[], answers: Partial<Part> = {}): Part[] {
  return messages.map(({ role, content, pictures, reasoning_content, tool_calls, weight }) => ({
    speaker: speakers[role],
    pictures,
    text: [reasoning_content, content, tool_calls && JSON.stringify(tool_calls)].filter(Boolean).join('\n\n'),
    ...(role === 'assistant' && weight !== 0 ? answers : role !== 'user' && { look: 'faded' }),
  }))
}

function partsOf(row: DataRow): Part[] {
  if ('text' in row) return [{ speaker: 'Text', text: row.text, look: 'learnt' }]
  if ('task' in row) {
    const { prompt, ...columns } = row.task
    const shown = Object.entries(columns).map(([column, value]): Part => ({
      speaker: column.charAt(0).toUpperCase() + column.slice(1),
      text: typeof value === 'string' ? value : (formatCalls(value) ?? JSON.stringify(value)),
      look: 'faded',
    }))
    return [...messageParts(prompt.slice(-3)), ...shown]
  }
  if ('messages' in row) return messageParts(row.messages, { look: 'learnt' })
  const judged =
    'label' in row
      ? messageParts(
          row.completion,
          row.label ? { speaker: 'Good', look: 'learnt' } : { speaker: 'Bad', look: 'faded' },
        )
      : [
          ...messageParts(row.chosen, { speaker: 'Better', look: 'learnt' }),
          ...messageParts(row.rejected, { speaker: 'Worse', look: 'faded' }),
        ]
  return [...messageParts(row.prompt.slice(-3)), ...judged]
}

/** Previews one row of a dataset as labelled messages, shortening long rows. */
export function RowParts({ row }: { row: DataRow }) {
  const parts = partsOf(row)
  return (
    <>
      {parts.slice(0, MAX_PARTS).map(({ speaker, text, pictures, look = '' }, index) => (
        <div key={index} className={`message ${look}`}>
          <span className="speaker">{speaker}</span>
          <p dir="auto">
            <Illustrated
              content={text.length > MAX_CHARACTERS ? `${text.slice(0, MAX_CHARACTERS)}…` : text}
              pictures={pictures}
            />
          </p>
        </div>
      ))}
      {parts.length > MAX_PARTS && (
        <p className="muted small">and {plural(parts.length - MAX_PARTS, 'more message')}</p>
      )}
    </>
  )
}
