import { isPromptsOnly } from '@contract/environments'
import { isRewardModel } from '@contract/methods'
import { isResumable, type Run, type Score } from '@contract/run'
import { sentenceOf } from '@contract/score-text'
import { shortRunAdvice } from '@contract/short-run'
import { TaskScores } from '@contract/task-metrics'
import { ListChecks } from 'lucide-react'
import type { ComponentProps } from 'react'
import { links } from '../../api/route'
import { formatCount, formatScore } from '../../components/format'
import { FailureNotice, Notice } from '../../components/Notice'
import { viewOf } from '../../components/run-kinds'
import { headlineOf } from '../../components/task-score'
import { skillVerdict } from '../forecast/verdict'
import { trend } from './measures'
import { rewardVerdict } from './reward-verdict'
import { useIsWarmStart } from './Stages'
import { teacherVerdict } from './teacher-verdict'

/** Describes the change in an agent's reward. Under 0.005 counts as no change, as rewards show two decimals. */
function agentVerdict(gain: number, kept: string, change: string): ComponentProps<typeof Notice> {
  const detail = `${kept}On tasks that it never trained on, its mean reward went ${change}.`
  if (gain >= 0.005) return { tone: 'success', title: 'The agent got better at your tasks.', detail }
  if (gain > -0.005)
    return {
      tone: 'info',
      title: 'The agent hardly changed.',
      detail: `${detail} Look at its episodes, and try a warm start or more passes.`,
    }
  return {
    tone: 'warning',
    title: 'The agent got worse at your tasks.',
    detail: `${detail} Try a lower learning rate or a larger batch.`,
  }
}

/** Describes the change in a reward model's score. A third of its standard deviation is within the noise of sampling. */
function preferenceVerdict({ recipe }: Run, gain: number, kept: string, change: string): ComponentProps<typeof Notice> {
  const detail = `${kept}On prompts that it never trained on, its mean reward went ${change}.`
  if (Math.abs(gain) < recipe.reward_model_weight / 3)
    return { tone: 'info', title: 'The reward model sees little change.', detail: `${detail} Try more steps.` }
  if (gain < 0)
    return {
      tone: 'warning',
      title: 'The reward model likes its replies less.',
      detail: `${detail} Try a lower learning rate.`,
    }
  const advice = 'A reward model can be fooled, so read some replies yourself.'
  return { tone: 'success', title: 'The reward model prefers its new replies.', detail: `${detail} ${advice}` }
}

/** Describes the change in the task's score. It counts as a change only if its paired interval leaves out zero. */
function taskVerdict(run: Run, metric: string, kept: string): ComponentProps<typeof Notice> {
  const scoresOf = (score: Score | null) => TaskScores.safeParse(score).data ?? null
  const [before, after] = [scoresOf(run.before), scoresOf(run.after)!]
  const detail = kept + sentenceOf({ headline: metric, rows: run.after!.scored_rows!, before, after })
  const gain = run.baselines.find(({ name }) => name === 'untuned')?.gain?.[metric]
  if (!gain) return { tone: 'info', title: 'The model is ready to try.', detail }
  const [low, high] = gain.interval
  if (low > 0) return { tone: 'success', title: 'The model got better at your task.', detail }
  if (high < 0) {
    const advice = 'Try fewer passes, a lower learning rate or more examples.'
    return { tone: 'warning', title: 'The model got worse at your task.', detail: `${detail} ${advice}` }
  }
  const advice = shortRunAdvice(run.recipe, run.steps) ?? 'Try more passes or more examples.'
  return { tone: 'info', title: 'These rows show no clear change at your task.', detail: `${detail} ${advice}` }
}

function verdict(run: Run): ComponentProps<typeof Notice> {
  const { before, after, checkpoint, status, steps, recipe } = run
  if (status === 'paused')
    return { tone: 'info', title: 'The run is paused.', detail: 'It goes on from where it is whenever you resume it.' }
  if (checkpoint === null) return { tone: 'info', title: 'The run ended before it had learnt anything to keep.' }
  if (!viewOf(recipe).hasLanguageModel) return skillVerdict(after)
  const kept =
    status === 'finished' && checkpoint === steps
      ? ''
      : `What it learnt up to step ${formatCount(checkpoint)} is kept. `
  if (isRewardModel(recipe.method)) return rewardVerdict(after, kept)
  const metric = headlineOf(after)
  if (metric) return taskVerdict(run, metric, kept)
  const tooShort = shortRunAdvice(recipe, steps)
  if (!before || !after) {
    const why = before ? 'It was not scored at the end' : 'No examples were held out to score it on'
    return {
      tone: 'info',
      title: 'The model is ready to try.',
      detail: `${kept}${why}, so judge it by chatting. ${tooShort ?? ''}`,
    }
  }
  if (run.roles.some(({ role }) => role === 'teacher')) return teacherVerdict(before.kl!, after.kl!, kept)
  const change = `from ${formatScore(before)} to ${formatScore(after)}`
  if (run.reward_scale && isPromptsOnly(recipe.environment))
    return preferenceVerdict(run, after.reward! - before.reward!, kept, change)
  if (before.loss === undefined || after.loss === undefined)
    return agentVerdict(after.reward! - before.reward!, kept, change)
  const picks = after.accuracy === undefined ? '' : `, and its accuracy is ${Math.round(100 * after.accuracy)}%`
  const result = trend(before.loss, after.loss)
  if (result === 'better' && tooShort) {
    return {
      tone: 'warning',
      title: 'The run was short, so its replies may not have changed.',
      detail: `${kept}On examples that it never saw, its loss fell ${change}${picks}. ${tooShort}`,
    }
  }
  switch (result) {
    case 'better':
      return {
        tone: 'success',
        title: 'The model got better at your examples.',
        detail: `${kept}On those that it never saw, its loss fell ${change}${picks}.`,
      }
    case 'same':
      return {
        tone: 'info',
        title: 'The model hardly changed.',
        detail: `${kept}Its held-out loss went ${change}. Try more passes or a higher learning rate.`,
      }
    case 'worse':
      return {
        tone: 'warning',
        title: 'The model got worse at examples that it never saw.',
        detail: `${kept}Its loss on them rose ${change}. Try fewer passes, a lower learning rate or more examples.`,
      }
  }
}

/** Explains in plain words how a run ended, and offers the next action. */
export function Outcome({ run }: { run: Run }) {
  const { tryIt: use, tabs } = viewOf(run.recipe)
  if (useIsWarmStart(run) && run.checkpoint !== null) {
    return (
      <Notice tone="success" title="It has seen how your tasks are done." detail="Next it practises them by itself.">
        <a className="button primary" href={links.wizard}>
          Continue with the agent
        </a>
      </Notice>
    )
  }
  return (
    <>
      {run.failure && (
        <FailureNotice failure={run.failure}>
          {!isResumable(run) && (
            <a className="button plain" href={links.wizard}>
              Start a new run
            </a>
          )}
        </FailureNotice>
      )}
      {(!run.failure || (run.checkpoint !== null && run.status !== 'paused')) && (
        <Notice {...verdict(run)}>
          {headlineOf(run.after) && tabs.includes('results') && (
            <a className="button plain" href={links.run(run.run, 'results')}>
              <ListChecks />
              See the results
            </a>
          )}
          {run.checkpoint !== null && (
            <a className="button plain" href={links.run(run.run, use.tab)}>
              <use.icon />
              {use.long}
            </a>
          )}
        </Notice>
      )}
    </>
  )
}
