import type { Sampling } from '@contract/run'
import { useState } from 'react'
import { formatCount } from '../../components/format'
import { Section } from '../../components/Page'
import { Illustrated } from '../../components/Pictures'

const when = (step: number) => (step === 0 ? 'At the start' : `Step ${formatCount(step)}`)

/**
 * Shows the sample replies at one step beside those from before training. The latest step is shown until the user picks
 * one.
 */
export function Samples({ samples }: { samples: Sampling[] }) {
  const [chosen, setChosen] = useState<number>()
  const first = samples[0]!
  const shown = samples.find(({ step }) => step === chosen) ?? samples.at(-1)!
  const picker = samples.length > 2 && (
    <select
      className="input compact"
      aria-label="Step of the sample replies"
      value={shown.step}
      onChange={({ target }) => setChosen(Number(target.value))}
    >
      {samples.slice(1).map(({ step }) => (
        <option key={step} value={step}>
          {when(step)}
        </option>
      ))}
    </select>
  )
  return (
    <Section title="Sample replies" aside={picker}>
      <ol className="list">
        {shown.replies.map(({ prompt, pictures }, index) => (
          <li key={index} className="example">
            <div className="message">
              <span className="speaker">Prompt</span>
              <p dir="auto">
                <Illustrated content={prompt} pictures={pictures} />
              </p>
            </div>
            {[...new Set([first, shown])].map(({ step, replies }) => (
              <div key={step} className={step === 0 ? 'message faded' : 'message learnt'}>
                <span className="speaker">{when(step)}</span>
                <p dir="auto">{replies[index]?.reply}</p>
              </div>
            ))}
          </li>
        ))}
      </ol>
    </Section>
  )
}
