import type { ExportCheck } from '@contract/run'
import { formatLoss, plural } from '../../components/format'
import { glossary } from '../../components/glossary'
import { Notice } from '../../components/Notice'
import { Figure } from '../../components/Page'
import { Term } from '../../components/Tip'
import { trend } from '../run/measures'

const verdicts = {
  better: { tone: 'success', title: 'The file keeps what the model learnt.' },
  same: { tone: 'info', title: 'The file matches your fine-tune, which scores about the same as the original model.' },
  worse: { tone: 'warning', title: 'The file matches your fine-tune, but that scores worse than the original model.' },
} as const

/** The three losses of an export's check. An export that does not match the trained model fails before this. */
export function CheckReport({ check }: { check: ExportCheck }) {
  const { base_loss, trained_loss, exported_loss, rows, held_out } = check
  return (
    <div className="stack snug">
      <Notice {...verdicts[trend(base_loss, exported_loss)]} />
      <dl className="figure-row">
        <Figure label="Original model" value={formatLoss(base_loss)} note="before training" />
        <Figure label="Your fine-tune" value={formatLoss(trained_loss)} note="after training" />
        <Figure label="The exported file" value={formatLoss(exported_loss)} note="read back from disk" />
      </dl>
      <p className="muted small">
        The <Term means={glossary.loss}>loss</Term> on {plural(rows, 'example')} that the model{' '}
        {held_out ? 'never trained on' : 'trained on, since none were held out'}. Lower is better.
      </p>
    </div>
  )
}
