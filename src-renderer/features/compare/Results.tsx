import { EyeOff } from 'lucide-react'
import { useState } from 'react'
import { useStore } from '../../api/store'
import { Button } from '../../components/Button'
import { Section } from '../../components/Page'
import { plural } from '../../components/format'
import { SideBySide } from './SideBySide'
import { WinRateSummary } from './WinRateSummary'
import { type Answers, judging, type Judging, revealed, startJudging } from './state'

function PairChooser({ answers }: { answers: Answers }) {
  const { contenders } = answers
  const [pair, setPair] = useState<Judging['pair']>([contenders.length - 1, 0])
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
      <Button
        variant="primary"
        icon={EyeOff}
        disabled={pair[0] === pair[1]}
        onClick={() => startJudging(answers, pair)}
      >
        Judge blind
      </Button>
    </div>
  )
}

export function Results({ answers }: { answers: Answers }) {
  const { contenders, prompts, replies } = answers
  const [state, isShown] = [useStore(judging), useStore(revealed)]
  const show = <Button onClick={() => revealed.set(true)}>Show them all</Button>
  return (
    <>
      {state && <WinRateSummary answers={answers} state={state} />}
      <Section title={`Replies to ${plural(prompts.length, 'prompt')}`} aside={!isShown && show}>
        {prompts.length > 1 && contenders.length > 1 && <PairChooser answers={answers} />}
        {isShown ? (
          <div className="stack">
            {prompts.map((prompt, index) => (
              <SideBySide
                key={index}
                prompt={prompt}
                replies={contenders.map(({ name }, contender) => ({ ...replies[contender]![index]!, name }))}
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
