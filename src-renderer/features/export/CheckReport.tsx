import { type ExportCheck, picturesMatch, promptsMatch, type TaskCheck } from '@contract/export'
import { metricFigure, metricLabel } from '@contract/score-text'
import { Notice } from '../../components/Notice'
import { Figure } from '../../components/Page'
import { Term } from '../../components/Tip'
import { formatLoss, plural } from '../../components/format'
import { glossary } from '../../components/glossary'
import { trend } from '../run/measures'

const words = {
  language: {
    base: 'Original model',
    compared: 'the original model',
    when: 'before training',
    trained: 'fine-tune',
    row: 'example',
    loss: glossary.loss,
  },
  forecast: {
    base: 'Persistence',
    compared: 'persistence',
    when: 'with no model',
    trained: 'forecaster',
    row: 'forecast',
    loss: glossary.forecastLoss,
  },
}

/** For a run that went on from an earlier stage's adapter, which is then what the check measures from. */
const stageWords = { ...words.language, base: 'Earlier stage', compared: 'the earlier stage', when: 'before this one' }

const verdicts = ({ trained, compared }: typeof words.language) =>
  ({
    better: { tone: 'success', title: 'The file keeps what the model learnt.' },
    same: { tone: 'info', title: `The file matches your ${trained}, which scores about the same as ${compared}.` },
    worse: { tone: 'warning', title: `The file matches your ${trained}, but that scores worse than ${compared}.` },
  }) as const

interface CheckReportProps {
  check: ExportCheck
  /** Set when the exported file lost much of the improvement from training, scores worse on its task, or would get other prompts. */
  warning?: string | undefined
  isForecaster: boolean
}

function TaskScores({ metric, rows, trained, exported }: TaskCheck) {
  return (
    <>
      <dl className="figure-row">
        <Figure label="Fine-tune’s score" value={metricFigure(metric, trained)} note={metricLabel(metric)} />
        <Figure label="File’s score" value={metricFigure(metric, exported)} note={metricLabel(metric)} />
      </dl>
      <p className="muted small">
        The score on {plural(rows, 'example')} that the model never trained on. Higher is better.
      </p>
    </>
  )
}

/**
 * Shows an export's check: any scores on the run's task, and the losses of the baseline, the trained model and the
 * exported file.
 */
export function CheckReport({ check, warning, isForecaster }: CheckReportProps) {
  const wording = isForecaster ? words.forecast : check.continued ? stageWords : words.language
  const { base_loss, trained_loss, exported_loss, rows, held_out } = check
  return (
    <div className="stack snug">
      <Notice
        {...(warning ? { tone: 'warning', title: warning } : verdicts(wording)[trend(base_loss, exported_loss)])}
      />
      {check.task && <TaskScores {...check.task} />}
      <dl className="figure-row">
        <Figure label={wording.base} value={formatLoss(base_loss)} note={wording.when} />
        <Figure label={`Your ${wording.trained}`} value={formatLoss(trained_loss)} note="after training" />
        <Figure label="The exported file" value={formatLoss(exported_loss)} note="read back from disk" />
      </dl>
      <p className="muted small">
        The <Term means={wording.loss}>loss</Term> on {plural(rows, wording.row)} that the model{' '}
        {held_out ? 'never trained on' : 'trained on, since none were held out'}. Lower is better. {promptsMatch(check)}{' '}
        {picturesMatch(check)}
      </p>
    </div>
  )
}
