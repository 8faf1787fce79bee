import { type Dataset, describeRow } from '@contract/dataset'
import type { Run } from '@contract/run'
import type { TaskKind } from '@contract/task'
import { Repeat2, Save, Trash2 } from 'lucide-react'
import { useState } from 'react'
import { call } from '../../api/connection'
import { datasetsQuery, queryClient } from '../../api/queries'
import { links, navigate, route } from '../../api/route'
import { memoizeByKey, useStore } from '../../api/store'
import { Task } from '../../api/task'
import { Button, IconButton } from '../../components/Button'
import { Confirm } from '../../components/Dialog'
import { plural } from '../../components/format'
import { GetFile } from '../../components/GetFile'
import { TaskView } from '../../components/Progress'
import { type Correction, corrections, discardCorrections, faultOf, useCorrections } from './corrections'

interface Saved {
  /** The corrections that the dataset holds, which later ones outdate. */
  corrections: Correction[]
  dataset: Dataset
  /** The run that was started on it, if one was. */
  started?: string
}

const savingOf = memoizeByKey(() => new Task<Saved>())

function save({ run, name }: Run, corrections: Correction[], { trains }: { trains: boolean }): void {
  savingOf(run).start(
    async (options) => {
      const { dataset, recipe } = await call('datasets.correct', { run, corrections }, options)
      await queryClient.invalidateQueries(datasetsQuery)
      const started = trains ? (await call('runs.start', { recipe, name }, options)).run : undefined
      return { corrections, dataset, started }
    },
    // Someone who has gone on to another screen stays there, and finds the new run in the sidebar.
    ({ started }) => started && route.get().includes(run) && navigate(links.run(started)),
  )
}

/** Counts the user's corrections, and offers to save the corrected data and to train on it. */
export function CorrectionsBar({ run, kind }: { run: Run; kind: TaskKind }) {
  const made = useCorrections(run.run)
  const saving = useStore(savingOf(run.run))
  const [isAsking, setAsking] = useState(false)
  if (made.length === 0) return null
  const faulty = made.find((correction) => faultOf(correction, kind))
  const saved = saving.status === 'done' && saving.result.corrections === made ? saving.result.dataset : undefined
  const disabled = saving.status === 'working' || faulty !== undefined
  return (
    <section className="card stack tight corrections" aria-label="Your corrections">
      <div className="row wrap">
        <span className="strong grow" role="status">
          {plural(made.length, 'correction')}
          {saved && (
            <>
              , saved as{' '}
              <a className="link" href={links.dataset(saved.id)}>
                {saved.name}
              </a>
            </>
          )}
        </span>
        <IconButton label="Discard the corrections" icon={Trash2} onClick={() => setAsking(true)} />
        {saved ? (
          <GetFile path={saved.path} name={saved.name} />
        ) : (
          <Button icon={Save} disabled={disabled} onClick={() => save(run, made, { trains: false })}>
            Save the corrected data
          </Button>
        )}
        <Button variant="primary" icon={Repeat2} disabled={disabled} onClick={() => save(run, made, { trains: true })}>
          Train again on it
        </Button>
      </div>
      {faulty && (
        <p className="fault small">
          {describeRow(faulty.place)}: {faultOf(faulty, kind)}
        </p>
      )}
      {!corrections.isSaved && (
        <p className="caution small">There is no room to keep these, so a reload would lose them. Save the data now.</p>
      )}
      <p className="muted small">
        Your own file is not changed. Correcting only the rows that the model got wrong flatters the next score, since
        the mistakes that it agrees with stay in.{' '}
        {run.recipe.eval_data === undefined
          ? 'Training again holds out other rows, so that the model can learn from these.'
          : 'These rows are from the held-out file, so correcting them does not change what the model learns.'}
      </p>
      <TaskView task={savingOf(run.run)} waiting="Saving the corrected data" />
      {isAsking && (
        <Confirm
          title={`Discard ${plural(made.length, 'correction')}?`}
          verb="Discard"
          action={() => discardCorrections(run.run)}
          onClose={() => setAsking(false)}
        >
          Each row gets back the answer that it has in your data. Data that you saved stays.
        </Confirm>
      )}
    </section>
  )
}
