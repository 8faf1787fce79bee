import '../chat/chat.css'
import './compare.css'
import { MAX_CONTENDERS, MAX_PROMPTS } from '@contract/comparison'
import type { Model } from '@contract/model'
import { isScoredOnTask, type Run } from '@contract/run'
import { useQuery } from '@tanstack/react-query'
import { Columns2 } from 'lucide-react'
import { useState } from 'react'
import { modelsQuery, runsQuery } from '../../api/queries'
import { links } from '../../api/route'
import { useStore } from '../../api/store'
import { Button } from '../../components/Button'
import { Notice } from '../../components/Notice'
import { Empty, Loaded, PageHeader, Section } from '../../components/Page'
import { writesReplies } from '../../components/run-kinds'
import { TaskView } from '../../components/Progress'
import { Composer } from '../chat/Composer'
import { userMessage } from '../chat/conversation'
import { BlindComparison } from './BlindComparison'
import { Contenders } from './Contenders'
import { EarlierComparisons } from './EarlierComparisons'
import { contendersFor, originalsFor, tickedRuns } from './line-up'
import { Results } from './Results'
import { answering, comparisons, requestReplies, setup } from './state'

const COUNTS = [10, 20, 50, MAX_PROMPTS]

function Questions({ models, runs }: { models: Model[]; runs: Run[] }) {
  const chosen = useStore(setup)
  const busy = useStore(answering).status === 'working'
  const [count, setCount] = useState(20)
  const ticked = tickedRuns(runs, chosen)
  const model =
    [chosen.model, ticked.at(-1)?.model_id].flatMap((wanted) => models.filter(({ id }) => id === wanted))[0] ??
    models[0]!
  const originals = originalsFor(model, ticked)
  const contenders = contendersFor(originals, ticked, chosen)
  const source = ticked.findLast(({ data }) => data?.eval_rows)
  return (
    <>
      <Contenders {...{ model, models, runs, originals }} />
      {contenders.length > MAX_CONTENDERS ? (
        <Notice tone="warning" title={`Up to ${MAX_CONTENDERS} can be compared at once. Leave some out.`} />
      ) : (
        <Section title="What they are asked">
          <Composer
            name="compare"
            models={models.filter(({ id }) => id === model.id || ticked.some((run) => run.model_id === id))}
            busy={busy}
            onSend={(text, pictures) => requestReplies(contenders, userMessage(text, pictures))}
            onStop={answering.reset}
          />
          {source && (
            <div className="row wrap">
              <span className="muted">Or up to</span>
              <select
                className="input count"
                aria-label="Number of prompts"
                value={count}
                onChange={({ target }) => setCount(Number(target.value))}
              >
                {COUNTS.map((each) => (
                  <option key={each}>{each}</option>
                ))}
              </select>
              <span className="muted grow">prompts that “{source.name}” never trained on</span>
              <Button disabled={busy} onClick={() => requestReplies(contenders, { run: source, count })}>
                Ask the held-out prompts
              </Button>
            </div>
          )}
          {source && isScoredOnTask(source) && (
            <p className="muted small">
              That also scores each of them on the run's task, with the rows of its Results tab.
            </p>
          )}
        </Section>
      )}
    </>
  )
}

export function ComparePage() {
  const models = useQuery(modelsQuery)
  const runs = useQuery(runsQuery).data?.filter(
    ({ checkpoint, recipe }) => checkpoint !== null && writesReplies(recipe),
  )
  const [shown, ...earlier] = useStore(comparisons)
  const busy = useStore(answering).status === 'working'
  return (
    <div className="page">
      <PageHeader title="Compare" lead="See whether a fine-tune helped, beside the model that it started from." />
      {!comparisons.isSaved && (
        <Notice
          tone="warning"
          title="There is no room to keep this comparison, so a reload would lose it."
          detail="Save your choices as pairs, or delete an earlier comparison."
        />
      )}
      {shown?.judgings[0]?.ended === false ? (
        <BlindComparison comparison={shown} />
      ) : (
        <>
          <Loaded query={models}>
            {(models) =>
              models.length > 0 ? (
                <Questions models={models} runs={runs ?? []} />
              ) : (
                <Empty
                  icon={Columns2}
                  title="Nothing to compare yet"
                  text="Train a model, and its replies can be set beside the original's."
                >
                  <a className="button primary" href={links.wizard}>
                    Start a fine-tune
                  </a>
                </Empty>
              )
            }
          </Loaded>
          <TaskView task={answering} waiting="Loading the model" />
          {shown && !busy && <Results key={shown.asked_at} comparison={shown} />}
          {!busy && <EarlierComparisons earlier={earlier} />}
        </>
      )}
    </div>
  )
}
