import { EyeOff } from 'lucide-react'
import { useState } from 'react'
import { Button } from '../../components/Button'
import { Confirm } from '../../components/Dialog'
import { Section } from '../../components/Page'
import { plural } from '../../components/format'
import { isGraded } from '../../components/task-score'
import { SideBySide } from './SideBySide'
import { TaskScores } from './TaskScores'
import { WinRateSummary } from './WinRateSummary'
import { findJudging, judge, judgeAfresh } from './judging'
import { changeShown, type Comparison, type Judging } from './state'

function PairChooser({ comparison }: { comparison: Comparison }) {
  const { contenders, judgings } = comparison
  const [pair, setPair] = useState<Judging['pair']>(judgings[0]?.pair ?? [contenders.length - 1, 0])
  const [asking, setAsking] = useState(false)
  const begun = pair[0] === pair[1] ? undefined : findJudging(comparison, pair)
  const side = (index: 0 | 1, label: string) => (
    <select
      className="input contender"
      aria-label={label}
      value={pair[index]}
      onChange={({ target }) => setPair(pair.with(index, Number(target.value)) as Judging['pair'])}
    >
      {contenders.map(({ name }, contender) => (
        <option key={contender} value={contender}>
          {name}
        </option>
      ))}
    </select>
  )
  return (
    <div className="row wrap">
      {side(0, 'Judge')}
      <span className="muted">against</span>
      {side(1, 'Against')}
      <Button variant="primary" icon={EyeOff} disabled={pair[0] === pair[1]} onClick={() => judge(comparison, pair)}>
        Judge blind
      </Button>
      {!!begun?.verdicts.length && (
        <>
          <span className="muted figures">
            {begun.verdicts.length} of {begun.rounds.length} judged
          </span>
          <Button variant="quiet" onClick={() => setAsking(true)}>
            Start again
          </Button>
        </>
      )}
      {asking && (
        <Confirm
          title="Judge these two again?"
          verb="Delete my choices"
          action={() => judgeAfresh(comparison, pair)}
          onClose={() => setAsking(false)}
        >
          Your choices between them will be gone. Pairs that you saved stay.
        </Confirm>
      )}
    </div>
  )
}

export function Results({ comparison }: { comparison: Comparison }) {
  const { contenders, prompts, replies, judgings, revealed, task } = comparison
  const show = <Button onClick={() => changeShown({ revealed: true })}>Show them all</Button>
  return (
    <>
      {task && <TaskScores {...{ contenders, task }} />}
      {judgings[0] && <WinRateSummary key={judgings[0].pair.join()} comparison={comparison} />}
      <Section title={`Replies to ${plural(prompts.length, 'prompt')}`} aside={!revealed && show}>
        {prompts.length > 1 && contenders.length > 1 && <PairChooser comparison={comparison} />}
        {revealed ? (
          <div className="stack">
            {prompts.map((prompt, index) => (
              <SideBySide
                key={index}
                prompt={prompt}
                answer={task?.answers[index]}
                isGraded={task && isGraded(task.scores[0]!)}
                replies={contenders.map(({ name }, contender) => ({
                  ...replies[contender]![index]!,
                  name,
                  score: task?.scores[contender]!.row_scores[index],
                }))}
              />
            ))}
          </div>
        ) : (
          <p className="muted">They are hidden for now, so that you can judge them without knowing whose they are.</p>
        )}
      </Section>
    </>
  )
}
