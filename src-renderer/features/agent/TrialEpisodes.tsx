import { episodesInTrial, type Group } from '@contract/agent'
import { parseRecipe } from '@contract/recipe-rules'
import { useEffect, useState } from 'react'
import { call } from '../../api/connection'
import { queryClient, runsQuery } from '../../api/queries'
import { links, navigate } from '../../api/route'
import { useStore } from '../../api/store'
import { Task } from '../../api/task'
import { Button } from '../../components/Button'
import { FailureNotice, Notice } from '../../components/Notice'
import { TaskView } from '../../components/Progress'
import { GroupView } from '../episodes/GroupView'
import { updateDraft } from '../wizard/draft'

type Fields = Record<string, unknown>
type Trial = Group & { tied: boolean; warnings: string[] }

const warming = new Task<string>()

/** Starts an SFT run on the tasks' known solutions, and sets the wizard's draft to continue from that run. */
function warmStart(recipe: Fields): void {
  const { model, from, rank, alpha, device, threads } = recipe
  warming.start(
    async (options) => {
      const { path: data } = await call('episodes.demonstrate', { recipe }, options)
      const sft = { model, from, rank, alpha, device, threads, data, eval_fraction: 0, batch_size: 4 }
      const { run } = await call('runs.start', { recipe: sft, name: 'Warm start' }, options)
      await queryClient.invalidateQueries(runsQuery)
      return run
    },
    (run) => {
      navigate(links.run(run))
      updateDraft({ from: run, warmStart: run })
    },
  )
}

/** Says whether a group can be learnt from. `warmUp` is undefined while a warm start cannot begin. */
function Verdict({ group: { tied, episodes }, warmUp }: { group: Trial; warmUp: (() => void) | undefined }) {
  const failure = episodes.find((episode) => episode.failure !== null)?.failure
  if (failure) {
    const hint = 'Those episodes were abandoned, and would count for nothing in training. Mend that, and try again.'
    return <FailureNotice failure={{ code: 'environment_failed', message: failure, hint }} />
  }
  if (!tied)
    return <Notice tone="success" title="Some episodes went better than others, so there is something to learn from." />
  if (episodes.every(({ reward, success }) => (success ?? reward ?? 0) >= 1)) {
    return (
      <Notice
        tone="info"
        title="Every episode scored alike, since every one succeeded."
        detail="It learns only from tasks that it sometimes fails. Try again to see another task."
      />
    )
  }
  return (
    <Notice
      tone="warning"
      title="Every episode scored alike, and such a group teaches nothing."
      detail="Try another task. If it fails those too, give it a warm start: a short training on worked examples."
    >
      <Button disabled={!warmUp} onClick={warmUp}>
        Warm start
      </Button>
    </Notice>
  )
}

/**
 * Samples one group of episodes before training, to show whether their rewards differ enough to learn from. `recipe` is
 * null while the settings are invalid.
 */
export function TrialEpisodes({ recipe }: { recipe: Fields | null }) {
  const [trial] = useState(() => new Task<Trial>())
  useEffect(() => trial.reset, [trial])
  const state = useStore(trial)
  const isWarming = useStore(warming).status === 'working'
  const count = recipe && episodesInTrial(parseRecipe(recipe))
  // A single task is not representative, so each click samples one at random.
  const play = () => trial.start((options) => call('episodes.try', { recipe: recipe!, place: Math.random() }, options))

  return (
    <div className="stack snug">
      {state.status !== 'working' && (
        <div className="card row loose">
          <span className="grow lines">
            <span className="strong">See how it does before training</span>
            <span className="muted">It can only learn when some attempts at a task go better than others.</span>
          </span>
          <Button disabled={!recipe} onClick={play}>
            Try {count} episodes
          </Button>
        </div>
      )}
      <TaskView task={trial} waiting="Starting the environment" />
      {state.status === 'done' && (
        <Verdict group={state.result} warmUp={recipe && !isWarming ? () => warmStart(recipe) : undefined} />
      )}
      <TaskView task={warming} waiting="Playing the solutions" />
      {state.status === 'done' &&
        state.result.warnings.map((warning) => <Notice key={warning} tone="warning" title={warning} />)}
      {state.status === 'done' && <GroupView group={state.result} />}
    </div>
  )
}
