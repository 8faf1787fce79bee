import { Cleaning, describeRow, type Inspection } from '@contract/dataset'
import { useStore } from '../../api/store'
import { Spinner } from '../../components/Button'
import { Checkboxes } from '../../components/Checkboxes'
import { Fold } from '../../components/Fold'
import { plural } from '../../components/format'
import { draft, updateDraft } from '../wizard/draft'

const words: Record<Cleaning, string> = {
  duplicates: 'Leave out duplicates',
  quotes: 'Cut quoted mail and signatures',
  emails: 'Hide email addresses',
  phones: 'Hide phone numbers',
}

/** The data cleaning options. `inspection` is undefined while the rows are being reread after a change. */
export function CleaningOptions({ inspection }: { inspection: Inspection | undefined }) {
  const { clean } = useStore(draft)
  const changed = inspection && `${plural(inspection.cleaned.rows, 'row')} changed`
  const repeated = inspection?.duplicates ? plural(inspection.duplicates, 'duplicate') : 'Optional'
  return (
    <Fold title="Cleaning" note={clean.length > 0 ? changed : repeated} open={clean.length > 0}>
      <div className="row wrap">
        <Checkboxes
          all={Cleaning.options}
          chosen={clean}
          label={(step) => words[step]}
          onChange={(chosen) => updateDraft({ clean: chosen })}
        />
        {!inspection && <Spinner />}
      </div>
      {inspection?.cleaned.changes.map((change, index) => (
        <div key={index} className="change small">
          <span className="muted figures">{describeRow(change)}</span>
          <p className="muted" dir="auto" aria-label="Before">
            {change.before}
          </p>
          <p dir="auto" aria-label="After">
            {change.after}
          </p>
        </div>
      ))}
      <p className="muted small">
        Your file is not changed. These go by patterns, so they can miss some, and they do not hide names.
      </p>
    </Fold>
  )
}
