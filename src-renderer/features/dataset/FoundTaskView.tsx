import './dataset.css'
import type { FoundTask } from '@contract/dataset'
import { describeFoundTask } from '@contract/task'
import type { LabelCount } from '@contract/task-kind'
import { Tags } from 'lucide-react'
import { Fold } from '../../components/Fold'
import { plural } from '../../components/format'
import { Notice } from '../../components/Notice'

function describeSizes(labels: LabelCount[]): string {
  const [most, fewest] = [labels[0]!.rows, labels.at(-1)!.rows]
  return `${most === fewest ? '' : `${fewest.toLocaleString('en')} to `}${plural(most, 'row')} each`
}

function LabelCounts({ task, labels }: { task: FoundTask; labels: LabelCount[] }) {
  return (
    <Fold title={describeFoundTask(task)} note={describeSizes(labels)} icon={<Tags className="muted" />} open>
      <ul className="tally label-counts" tabIndex={0} aria-label="Rows of each label">
        {labels.map(({ label, rows }) => (
          <li key={label}>
            <span className="clip" dir="auto" title={label}>
              {label}
            </span>
            <span className="share" style={{ width: `${(100 * rows) / labels[0]!.rows}%` }} />
            <span className="muted figures">{plural(rows, 'row')}</span>
          </li>
        ))}
      </ul>
    </Fold>
  )
}

/** Says what the answers of a dataset were found to be, with the rows of each label and any warnings about them. */
export function FoundTaskView({ task }: { task: FoundTask }) {
  return (
    <>
      {task.labels && <LabelCounts task={task} labels={task.labels} />}
      {!task.labels && task.kind !== 'text' && <Notice tone="info" title={`${describeFoundTask(task)}.`} />}
      {task.warnings.map((warning) => (
        <Notice key={warning} tone="warning" title={warning} />
      ))}
    </>
  )
}
