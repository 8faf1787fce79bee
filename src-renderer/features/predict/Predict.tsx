import './predict.css'
import { isBadInput } from '@contract/errors'
import { isRewardModel } from '@contract/methods'
import type { RunDetail } from '@contract/run'
import { type TableFormat, tableFormats } from '@contract/tables'
import { Play, Upload, X } from 'lucide-react'
import { useEffect } from 'react'
import { connection } from '../../api/connection'
import { useStore } from '../../api/store'
import { Button, IconButton } from '../../components/Button'
import { DataButtons } from '../../components/DataButtons'
import { Notice } from '../../components/Notice'
import { Section } from '../../components/Page'
import { UnfinishedUpload } from '../../components/UnfinishedUpload'
import { consentAskedBy, ReadingTask } from '../dataset/ReadingTask'
import { Predictions } from './Predictions'
import { PromptColumn } from './PromptColumn'
import { outputFormat, predictingOf } from './predicting'

const formatNames: Record<TableFormat, string> = {
  csv: 'CSV',
  tsv: 'TSV',
  xlsx: 'Excel workbook',
  jsonl: 'JSON Lines',
  json: 'JSON',
  parquet: 'Parquet',
}

function FormatChoice() {
  const format = useStore(outputFormat)
  return (
    <label className="row muted">
      <span className="fixed">Save as</span>
      <select
        className="input"
        value={format ?? ''}
        onChange={({ target }) => outputFormat.set(tableFormats.find((each) => each === target.value) ?? null)}
      >
        <option value="">The file’s own format</option>
        {tableFormats.map((each) => (
          <option key={each} value={each}>
            {formatNames[each]}
          </option>
        ))}
      </select>
    </label>
  )
}

/** Offers the file pickers. `DropTarget` handles the actual drop, anywhere on the window. */
function FileChoice({ run, isFirst, sees, scores }: { run: string; isFirst: boolean; sees: boolean; scores: boolean }) {
  const gains = scores ? 'the score of its reply' : 'a prediction and its confidence'
  return (
    <div className="predict-zone stack">
      <div className="row loose">
        <span className="emblem">
          <Upload />
        </span>
        <div className="grow lines">
          <span className="strong">
            {sees ? 'Drop new pictures here' : isFirst ? 'Drop a file of new rows here' : 'Drop another file here'}
          </span>
          <span className="muted">
            {sees
              ? 'A folder of pictures, or a sheet with its pictures. You get a row for each, with a prediction and its confidence.'
              : `A spreadsheet, CSV, JSON or Parquet${scores ? ', of prompts and replies' : ''}. You get the same rows back, each with ${gains}.`}
          </span>
        </div>
      </div>
      <div className="row wrap">
        <DataButtons
          variant={isFirst ? 'primary' : 'plain'}
          onPath={(path) => predictingOf(run).takePath(path)}
          onItems={(items) => predictingOf(run).takeDropped(items)}
        />
        <span className="grow" />
        <FormatChoice />
      </div>
    </div>
  )
}

/** Takes a file of new rows, and gives it back with the run's predictions. */
export function Predict({ run: { run, data, recipe } }: { run: RunDetail }) {
  const scores = isRewardModel(recipe.method)
  const predicting = predictingOf(run)
  const [state, job] = [useStore(predicting.task), useStore(predicting.job)]
  const isConnected = useStore(connection) === 'open'
  useEffect(() => {
    if (isConnected) predicting.resume()
  }, [predicting, isConnected])

  const isWorking = state.status === 'working'
  const failure = state.status === 'failed' && consentAskedBy(state).length === 0 ? state.failure : undefined
  const asksColumn = failure !== undefined && /--(map|sheet|header-row)/.test(failure.hint)
  const goOn = () => predicting.predict(job!.source)
  return (
    <Section title={scores ? 'Score a file' : 'Predict a file'}>
      {isWorking && job && <p className="muted clip">{job.source.name}</p>}
      <UnfinishedUpload task={predicting.task} />
      <ReadingTask task={predicting.task} onAnswer={goOn} />
      {job && asksColumn && (
        <PromptColumn
          source={job.source}
          field={failure.hint.includes('--map answer') ? 'answer' : 'prompt'}
          onChoose={(source) => predicting.predict(source)}
        />
      )}
      {job && failure && isBadInput(failure) && !asksColumn && failure.code !== 'not_found' && (
        <div className="row">
          <Button onClick={goOn}>Try again</Button>
        </div>
      )}
      {job?.isCancelled && (
        <Notice tone="info" title={`${job.source.name} is not finished.`} detail="The rows so far are kept.">
          <Button icon={Play} onClick={goOn}>
            Go on
          </Button>
          <IconButton label="Dismiss" icon={X} onClick={() => predicting.job.set(null)} />
        </Notice>
      )}
      {job?.result && !isWorking && (
        <Predictions result={job.result}>
          <PromptColumn
            source={job.source}
            field={job.result.reply_column ? 'answer' : 'prompt'}
            onChoose={(source) => predicting.predict(source)}
          />
        </Predictions>
      )}
      {!isWorking && <FileChoice run={run} isFirst={job === null} sees={!scores && !!data?.pictures} scores={scores} />}
    </Section>
  )
}
