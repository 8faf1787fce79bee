import { useQuery } from '@tanstack/react-query'
import { TextCursorInput, Sheet } from 'lucide-react'
import { call } from '../../api/connection'
import { Choice } from '../../components/Choice'
import { Loaded } from '../../components/Page'
import type { Source } from './predicting'

const MAX_COLUMNS = 100
const EXAMPLE_CHARACTERS = 90

const shortened = (text: string) => (text.length > EXAMPLE_CHARACTERS ? `${text.slice(0, EXAMPLE_CHARACTERS)}…` : text)

interface PromptColumnProps {
  source: Source
  /** What the column is chosen for: the prompts, or the replies that a reward model scores. */
  field: 'prompt' | 'answer'
  onChoose: (source: Source) => void
}

/** Lists a file's columns, or its sheets if one has yet to be chosen. A click predicts the file with that choice. */
export function PromptColumn({ source, field, onChoose }: PromptColumnProps) {
  const { path, sheet, header_row } = source
  const query = useQuery({
    queryKey: ['columns', path, sheet, header_row],
    queryFn: () => call('datasets.columns', { path, sheet, header_row }),
  })
  return (
    <Loaded query={query}>
      {({ columns, sheets }) => (
        <>
          {columns.length > 0 && (
            <div
              className="list"
              role="group"
              aria-label={`The column that holds the ${field === 'prompt' ? 'text' : 'replies'}`}
            >
              {columns.slice(0, MAX_COLUMNS).map(({ name, examples }, index) => {
                // A name that is repeated stands for no one column, so such a column is given by its number.
                const column = [columns.filter((other) => other.name === name).length > 1 ? index + 1 : name]
                return (
                  <Choice
                    key={index}
                    icon={TextCursorInput}
                    name={name}
                    text={shortened(examples.join(' · '))}
                    onClick={() => onChoose({ ...source, map: { ...source.map, [field]: column } })}
                  />
                )
              })}
            </div>
          )}
          {sheets.length > 1 && (
            <div className="list" role="group" aria-label="The sheet to read">
              {sheets.map((name) => (
                <Choice
                  key={name}
                  icon={Sheet}
                  name={name}
                  text="Predict the rows of this sheet"
                  onClick={() => onChoose({ name: source.name, path, sheet: name })}
                />
              ))}
            </div>
          )}
        </>
      )}
    </Loaded>
  )
}
