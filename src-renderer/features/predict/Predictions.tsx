import '../../components/ScoreTable.css'
import type { Predicted, PredictedRow } from '@contract/calls/predictions'
import { useMutation, useQuery } from '@tanstack/react-query'
import { type ReactNode, useState } from 'react'
import { call } from '../../api/connection'
import { fileName } from '../../api/files'
import { Button } from '../../components/Button'
import { FailureNotice, Notice } from '../../components/Notice'
import { Illustrated, pictureName } from '../../components/Pictures'
import { Rejections } from '../../components/Rejections'
import { formatCount, formatPercent, formatReward, plural } from '../../components/format'
import { SavedFileActions } from '../export/SavedFileActions'

function FirstRows({ rows, scores }: { rows: PredictedRow[]; scores: boolean }) {
  return (
    <div className="table-card predicted-rows" role="region" aria-label="The first rows" tabIndex={0}>
      <table>
        <thead>
          <tr>
            <th className="number">Row</th>
            <th>{rows.some(({ pictures }) => pictures) ? 'Picture' : 'Text'}</th>
            <th>{scores ? 'Reply' : 'Prediction'}</th>
            <th className="number">{scores ? 'Score' : 'Confidence'}</th>
          </tr>
        </thead>
        <tbody>
          {rows.map(({ row, prompt, pictures, prediction, confidence, reply, score }, index) => (
            <tr key={index}>
              <td className="number muted figures">{formatCount(row)}</td>
              <td dir="auto">
                <Illustrated content={prompt} pictures={pictures} />
                {pictures && <span className="muted small lines">{pictures.map(pictureName).join(', ')}</span>}
              </td>
              <td dir="auto" className={reply === undefined ? (prediction === null ? 'muted' : 'strong') : undefined}>
                {reply ?? prediction ?? 'None'}
              </td>
              <td className="number figures">
                {score === undefined ? confidence !== null && formatPercent(confidence) : formatReward(score)}
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  )
}

/** A finished file: how to get it, what to know of it, and its first rows. `children` chooses another column. */
export function Predictions({ result, children }: { result: Predicted; children: ReactNode }) {
  const { path, rows, skipped, rejected, warnings, preview, prompt_columns, reply_column } = result
  const scores = result.columns.score !== undefined
  const [isChoosing, setChoosing] = useState(false)
  // Listing the exports also has a web host that has restarted offer the file for download again.
  const exports = useQuery({ queryKey: ['settings', 'exports', result], queryFn: () => call('settings.exports', {}) })
  const isDeleted = !exports.isFetching && exports.data?.exports.every((each) => each.path !== path)
  const copy = useMutation({
    mutationFn: (out: string) => call('predictions.copy', { name: fileName(path), out, overwrite: true }),
  })
  const predicted = skipped === 0 ? plural(rows, 'row') : `${formatCount(rows - skipped)} of ${plural(rows, 'row')}`
  const readsText =
    !preview.some(({ pictures }) => pictures) || preview.some(({ prompt, pictures }) => pictures && prompt !== '')
  const saved = copy.data?.path ?? path

  return (
    <>
      {isDeleted ? (
        <Notice
          tone="warning"
          title={`${fileName(path)} has been deleted.`}
          detail="Drop the file to predict it again."
        />
      ) : (
        <Notice tone="success" title={`${scores ? 'Scored' : 'Predicted'} ${predicted}.`} detail={fileName(saved)}>
          <SavedFileActions path={saved} onSaveAs={copy.mutate} />
        </Notice>
      )}
      {copy.error && <FailureNotice failure={copy.error} />}
      {warnings.map((warning) => (
        <Notice key={warning} tone="info" title={warning} />
      ))}
      <Rejections
        count={skipped}
        rejected={rejected}
        title={`${plural(skipped, 'row')} ${skipped === 1 ? 'has' : 'have'} no ${scores ? 'score' : 'prediction'}`}
        note="Every row is still in its place"
      />
      <FirstRows rows={preview} scores={scores} />
      <div className="row spread wrap">
        <span className="muted small">
          {rows > preview.length && `These are the first ${preview.length} rows. `}
          {readsText &&
            `The model read ${prompt_columns.map((name) => `“${name}”`).join(' and ')}${reply_column ? `, and scored “${reply_column}”` : ''}.`}
        </span>
        {readsText && (
          <Button variant="quiet" aria-expanded={isChoosing} onClick={() => setChoosing(!isChoosing)}>
            Use another column
          </Button>
        )}
      </div>
      {isChoosing && children}
    </>
  )
}
