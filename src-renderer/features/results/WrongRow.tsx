import { describeRow } from '@contract/dataset'
import type { Results, ScoredRow } from '@contract/results'
import { metricFigure, percent } from '@contract/score-text'
import { Check, Undo2 } from 'lucide-react'
import { Button } from '../../components/Button'
import { pictureName, Thumbnails } from '../../components/Pictures'
import { isGraded, metricTitle, rowMetricOf } from '../../components/task-score'
import { LabelChooser, TextEditor } from './AnswerEditor'
import { faultOf } from './corrections'
import { Name } from './Name'
import { wording } from './wording'

/** Text longer than this many characters scrolls in its own box, which the keyboard must then be able to reach. */
const LONG_TEXT = 600

function Passage({ text }: { text: string }) {
  const isLong = text.length > LONG_TEXT
  return (
    <p className={isLong ? 'user-text long' : 'user-text'} dir="auto" tabIndex={isLong ? 0 : undefined}>
      {text}
    </p>
  )
}

/** The fields in which a JSON reply differs from the answer in the data. */
function Fields({ fields }: { fields: NonNullable<ScoredRow['fields']> }) {
  const cell = (value: string | undefined) =>
    value === undefined ? <span className="muted">absent</span> : <code dir="auto">{value}</code>
  return (
    <table className="fields small">
      <thead>
        <tr>
          <th scope="col">Field that differs</th>
          <th scope="col">In the reply</th>
          <th scope="col">In your data</th>
        </tr>
      </thead>
      <tbody>
        {fields.map(({ field, answer, reply }) => (
          <tr key={field}>
            <th scope="row">
              <Name text={field} />
            </th>
            <td>{cell(reply)}</td>
            <td>{cell(answer)}</td>
          </tr>
        ))}
      </tbody>
    </table>
  )
}

interface WrongRowProps {
  row: ScoredRow
  results: Results
  /** The row's answer, with the user's correction if there is one. */
  answer: string
  onCorrect: (answer: string) => void
}

/** One held-out row with the model's reply, and its answer, which the user can correct. */
export function WrongRow({ row, results: { kind, labels, after }, answer, onCorrect }: WrongRowProps) {
  const words = wording[kind]
  const name = describeRow(row.place)
  const isCorrected = answer !== row.answer
  const canCorrect = words.canCorrect && !row.clipped
  const metric = isGraded(after) ? rowMetricOf(after) : undefined
  const editor = { label: `${words.answer} for ${name.replace('Row', 'row')}`, answer, onChange: onCorrect }
  return (
    <li className="wrong-row stack snug" aria-label={name}>
      <div className="row spread muted small figures">
        <span className="row">
          {[name, ...(row.pictures ?? []).map(pictureName)].join(' · ')}
          {isCorrected && <span className="status finished">Corrected</span>}
        </span>
        <span className="fixed">
          {metric === undefined
            ? `${percent(row.confidence)} confident`
            : `${metricTitle(metric)} ${metricFigure(metric, row.scores[metric]!)}`}
        </span>
      </div>
      <Thumbnails pictures={row.pictures} />
      {row.prompt && <Passage text={row.prompt} />}
      {!!row.fields?.length && <Fields fields={row.fields} />}
      <div className="sides">
        <div className="stack tighter">
          <span className="muted small">{words.reply}</span>
          <div className={labels.length > 0 ? 'row spread wrap' : 'stack tighter'}>
            <p className={words.isJson ? 'user-text code' : 'user-text'} dir="auto">
              {row.reply || <span className="muted">Nothing</span>}
            </p>
            {/* One button both accepts and undoes, so that it keeps the keyboard's focus. */}
            {canCorrect && (
              <div className="row">
                <Button
                  icon={isCorrected ? Undo2 : Check}
                  disabled={!isCorrected && !row.reply.trim()}
                  onClick={() => onCorrect(isCorrected ? row.answer : row.reply)}
                >
                  {isCorrected ? 'Undo' : 'Use this'}
                </Button>
              </div>
            )}
          </div>
        </div>
        <div className="stack tighter">
          <span className="muted small">
            {words.answer}
            {isCorrected && labels.length > 0 && (
              <>
                , which was <Name text={row.answer} />
              </>
            )}
          </span>
          {!canCorrect ? (
            <>
              <Passage text={row.answer} />
              <span className="muted small">
                {row.clipped && 'This row is too long to show whole. '}If it is wrong, correct it in your own file.
              </span>
            </>
          ) : labels.length > 0 ? (
            <LabelChooser {...editor} labels={labels} />
          ) : (
            <TextEditor {...editor} isJson={words.isJson} fault={faultOf({ answer, was: row.answer }, kind)} />
          )}
        </div>
      </div>
    </li>
  )
}
