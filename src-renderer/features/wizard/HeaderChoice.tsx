import type { Columns } from '@contract/dataset'

const MAX_CHARACTERS = 80

interface HeaderChoiceProps {
  rows: NonNullable<Columns['first_rows']>
  /** The header's line, 0 for none, or undefined if the host could not tell. */
  line: number | undefined
  onChange: (line: number) => void
}

/** Asks which of a table's first rows holds its column names. */
export function HeaderChoice({ rows, line, onChange }: HeaderChoiceProps) {
  const textOf = (cells: string[]) => {
    const text = cells.filter((cell) => cell.trim() !== '').join(' · ')
    return text.length > MAX_CHARACTERS ? `${text.slice(0, MAX_CHARACTERS)}…` : text
  }
  return (
    <div className="stack tighter">
      <label className="strong" htmlFor="header-row">
        Header row
      </label>
      <select
        id="header-row"
        className="input"
        value={line ?? ''}
        onChange={({ target }) => onChange(Number(target.value))}
      >
        {line === undefined && (
          <option value="" disabled>
            Choose a row
          </option>
        )}
        <option value={0}>None: every row is an example</option>
        {rows.map((row) => (
          <option key={row.line} value={row.line}>
            Row {row.line}: {textOf(row.cells)}
          </option>
        ))}
      </select>
      <span className="muted small">The row that names the columns. It and the rows above it are not trained on.</span>
    </div>
  )
}
