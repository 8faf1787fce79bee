import { type ComparedScores, notesOf } from '@contract/comparison'
import { metricLabel } from '@contract/score-text'
import { useState } from 'react'
import { plural } from '../../components/format'
import { Section } from '../../components/Page'
import { ScoreTable } from '../../components/ScoreTable'
import type { NamedContender } from './state'

/** Each contender's score on the task, and how far it is ahead of the one that the user chooses. */
export function TaskScores({ contenders, task }: { contenders: NamedContender[]; task: ComparedScores }) {
  const [reference, setReference] = useState(0)
  const chooser = contenders.length > 2 && (
    <label className="row">
      <span className="muted fixed">Lead over</span>
      <select
        className="input contender"
        value={reference}
        onChange={({ target }) => setReference(Number(target.value))}
      >
        {contenders.map(({ name }, index) => (
          <option key={index} value={index}>
            {name}
          </option>
        ))}
      </select>
    </label>
  )
  const notes = notesOf(
    task,
    contenders.map(({ name }) => `“${name}”`),
  )
  return (
    <Section title={`Scores on ${plural(task.rows, 'held-out row')}`} aside={chooser}>
      <ScoreTable
        label="Scores"
        metrics={Object.keys(task.scores[0]!.metrics)}
        rows={task.scores.map((scores, index) => ({
          name: contenders[index]!.name,
          scores,
          difference: index === reference ? undefined : scores.leads[reference],
          isMain: index !== reference,
        }))}
        difference={{
          title: 'Lead',
          means:
            `Its ${metricLabel(task.headline)} less that of “${contenders[reference]!.name}”, on the same ` +
            'rows. If the range includes 0, the difference may be chance.',
        }}
      />
      {notes.map((note) => (
        <p key={note} className="caution small">
          {note}
        </p>
      ))}
    </Section>
  )
}
