import type { Results } from '@contract/results'
import { percent } from '@contract/score-text'
import { formatCount } from '../../components/format'
import { Section } from '../../components/Page'
import { ShareBar } from '../../components/ScoreTable'
import { Term } from '../../components/Tip'
import { useFirstFew } from './first-few'
import { Name } from './Name'
import type { RowFilter } from './queries'
import { wording } from './wording'

const FEW = 8
/** With fewer rows than this, one row more or less moves a score by over 10 points. */
const FEW_ROWS = 10

/** The scores of each label or field, weakest first. One with wrong rows leads to them. */
export function ClassScores({ results, onChoose }: { results: Results; onChoose: (filter: RowFilter) => void }) {
  const { kind } = results
  // One that no held-out answer has always scores 0, and would crowd out those that are truly weak.
  const classes = results.classes.toSorted((a, b) => Number(a.rows === 0) - Number(b.rows === 0))
  const noun = wording[kind].className
  const { shown, button } = useFirstFew(classes, FEW, `${noun}s`)
  if (classes.length === 0) return null
  const title = `Scores by ${noun}`
  const columns = [
    ['Rows', `How many held-out rows have this ${noun} in their answer.`],
    ['Found', `Recall: of the rows that have this ${noun}, the share in which the model got it right.`],
    ['Right when given', `Precision: of the replies that give this ${noun}, the share in which it is right.`],
    ['Overall', 'F1, which is high only when both of the others are.'],
  ]
  return (
    <Section title={title} aside={button}>
      <div className="table-card" role="group" aria-label={title} tabIndex={0}>
        <table className="classes figures">
          <thead>
            <tr>
              <th scope="col">Weakest first</th>
              {columns.map(([name, means]) => (
                <th key={name} scope="col">
                  <Term means={means}>{name}</Term>
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {shown.map(({ name, rows, precision, recall, f1 }) => (
              <tr key={name}>
                <th scope="row">
                  {rows > 0 && recall < 1 ? (
                    <button className="text-button" onClick={() => onChoose({ label: name })}>
                      <Name text={name} />
                    </button>
                  ) : (
                    <Name text={name} />
                  )}
                </th>
                <td className="muted">{formatCount(rows)}</td>
                <td>{rows > 0 ? percent(recall) : '–'}</td>
                <td>{percent(precision)}</td>
                <td>
                  <span className="with-bar">
                    <span className="strong">{percent(f1)}</span>
                    <ShareBar value={f1} />
                  </span>
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {shown.some(({ rows }) => rows < FEW_ROWS) && (
        <p className="muted small">The score of a {noun} with only a few rows is a hint, and may be chance.</p>
      )}
    </Section>
  )
}
