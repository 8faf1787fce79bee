import type { DataRow, Message } from '@contract/dataset'
import { plural } from '../../components/format'
import { linesOfCalls } from '../agent/calls'

interface Part {
  speaker: string
  text: string
  /** `learnt` is highlighted, and `faded` is context or an answer to avoid. */
  look?: 'learnt' | 'faded'
}

const speakers: Record<Message['role'], string> = {
  system: 'Instructions',
  user: 'Prompt',
  assistant: 'Answer',
  tool: 'Tool result',
}

const mostLetters = 700
const mostParts = 8

/** `answers` says how to show what the assistant says. */
function said(messages: Message[], answers: Partial<Part> = {}): Part[] {
  return messages.map(({ role, content, reasoning_content, tool_calls, weight }) => ({
    speaker: speakers[role],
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
      text: typeof value === 'string' ? value : (linesOfCalls(value) ?? JSON.stringify(value)),
      look: 'faded',
    }))
    return [...said(prompt.slice(-3)), ...shown]
  }
  if ('messages' in row) return said(row.messages, { look: 'learnt' })
  const judged =
    'label' in row
      ? said(row.completion, row.label ? { speaker: 'Good', look: 'learnt' } : { speaker: 'Bad', look: 'faded' })
      : [
          ...said(row.chosen, { speaker: 'Better', look: 'learnt' }),
          ...said(row.rejected, { speaker: 'Worse', look: 'faded' }),
        ]
  return [...said(row.prompt.slice(-3)), ...judged]
}

export function RowParts({ row }: { row: DataRow }) {
  const parts = partsOf(row)
  return (
    <>
      {parts.slice(0, mostParts).map(({ speaker, text, look = '' }, index) => (
        <div key={index} className={`message ${look}`}>
          <span className="speaker">{speaker}</span>
          <p dir="auto">{text.length > mostLetters ? `${text.slice(0, mostLetters)}…` : text}</p>
        </div>
      ))}
      {parts.length > mostParts && (
        <p className="muted small">and {plural(parts.length - mostParts, 'more message')}</p>
      )}
    </>
  )
}
