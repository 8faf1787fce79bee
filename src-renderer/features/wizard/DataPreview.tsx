import type { ChatRow, Dataset, Message } from '@contract/dataset'
import { useQuery } from '@tanstack/react-query'
import { Columns3, FileText } from 'lucide-react'
import { Button } from '../../components/Button'
import { formatBytes, plural } from '../../components/format'
import { Loaded, Section } from '../../components/Page'
import { Rejections } from '../../components/Rejections'
import { Term } from '../../components/Tip'
import { chooseDataset, columnsQuery, inspectionQuery, intake, mapping } from './intake'

const speakers: Record<Message['role'], string> = {
  system: 'Instructions',
  user: 'Prompt',
  assistant: 'Answer',
  tool: 'Tool result',
}

const mostLetters = 700
const mostMessages = 8

function excerpt({ content, reasoning_content, tool_calls }: Message): string {
  const text = [reasoning_content, content, tool_calls && JSON.stringify(tool_calls)].filter(Boolean).join('\n\n')
  return text.length > mostLetters ? `${text.slice(0, mostLetters)}…` : text
}

function Conversation({ messages }: ChatRow) {
  return (
    <li className="example">
      {messages.slice(0, mostMessages).map((message, index) => (
        <div key={index} className={`message ${message.role}`}>
          <span className="speaker">{speakers[message.role]}</span>
          <p dir="auto">{excerpt(message)}</p>
        </div>
      ))}
      {messages.length > mostMessages && (
        <p className="muted small">and {plural(messages.length - mostMessages, 'more message')}</p>
      )}
    </li>
  )
}

export function DataPreview({ dataset }: { dataset: Dataset }) {
  const inspection = useQuery(inspectionQuery(dataset))
  const columns = useQuery({ ...columnsQuery(dataset.path), staleTime: Infinity }).data ?? []
  const changeColumns = () => {
    intake.reset()
    mapping.set({ name: dataset.name, path: dataset.path, map: dataset.map })
  }
  const legend = (
    <span className="muted small">
      <Term means="Only the answers count towards the loss. Everything else is context.">
        The highlighted text is what it learns
      </Term>
    </span>
  )

  return (
    <>
      <div className="stack snug">
        <div className="card row wrap">
          <div className="row loose grow">
            <span className="emblem neutral">
              <FileText />
            </span>
            <div className="grow lines">
              <span className="strong clip">{dataset.name}</span>
              <span className="muted">
                {plural(dataset.usable, 'example')} · {formatBytes(dataset.bytes)}
              </span>
            </div>
          </div>
          {columns.length >= 2 && (
            <Button icon={Columns3} onClick={changeColumns}>
              Columns
            </Button>
          )}
          <Button onClick={() => chooseDataset(null)}>Change file</Button>
        </div>
        {inspection.data && <Rejections count={dataset.rows - dataset.usable} rejected={inspection.data.rejected} />}
      </div>
      <Loaded query={inspection}>
        {({ preview }) => (
          <Section title="The first examples" aside={legend}>
            <ol className="list">
              {preview.map((row, index) => (
                <Conversation key={index} {...row} />
              ))}
            </ol>
          </Section>
        )}
      </Loaded>
    </>
  )
}
