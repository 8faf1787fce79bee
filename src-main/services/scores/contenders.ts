/** Scores the contenders of a comparison on one run's task, on the same held-out rows. */
import type { ComparedScores } from '../../contract/comparison'
import type { Message } from '../../contract/dataset'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { Run } from '../../contract/run'
import type { Prompt } from '../../contract/task'
import { differences, taskScores } from '../../metrics/task/score'
import { textOf } from '../../metrics/task/text'
import type { Context } from '../../runtime/context'
import { runFiles } from '../../runtime/run-files'
import { modelOf, type Target } from '../targets'
import { heldOutBy } from './held-out'
import { mainRowScores, replyNotes } from './results'
import { testOfRun } from './run-test'
import { askForReplies, measureReplies, type Scored } from './task-scoring'

export interface Entrant {
  target: Target
  /** Turns the messages of a held-out row into those that this contender is given. */
  instruct: (messages: Message[]) => Message[]
}

interface Limits {
  /** How many rows' replies to return. */
  count: number
  score_rows?: number | undefined
  max_tokens?: number | undefined
}

const MAY_HAVE_TRAINED = 'It may have trained on some of these rows, which would flatter its score.'

/** The rows and metrics of the run's own results, so that the run scores here as it does there. */
async function testFor(context: Context, run: Run, limits: Limits, call: CallContext<Progress>) {
  const scoredRows = run.after?.scored_rows ?? run.recipe.score_rows
  const recipe = { ...run.recipe, score_rows: limits.score_rows ?? (scoredRows && Math.max(scoredRows, limits.count)) }
  const { folder } = runFiles(context.home, run.run)
  const test = await testOfRun({ recipe, model: await modelOf(context, run, call), folder })
  return { ...test, task: { ...test.task, max_tokens: limits.max_tokens ?? test.task.max_tokens } }
}

export async function scoreContenders(
  context: Context,
  run: Run,
  entrants: Entrant[],
  limits: Limits,
  { signal, report }: CallContext<Progress>,
) {
  const test = await testFor(context, run, limits, { signal, report })
  const rows = test.examples.length
  const all: Scored[] = []
  for (const [index, { target, instruct }] of entrants.entries()) {
    const turn = { signal, report, subject: `model ${index + 1} of ${entrants.length}` }
    const rewrite = ({ messages, tools }: Prompt) => ({ messages: instruct(messages), tools })
    all.push(await measureReplies(context, test, await askForReplies(context, target, test, turn, rewrite), turn))
  }

  const { seed } = run.recipe
  const headline = Object.keys(all[0]!.measurements)[0]!
  const leadOver = (scored: Scored, rival: Scored) =>
    differences({ [headline]: scored.measurements[headline]! }, rival.measurements, seed)[headline]!
  const scores: ComparedScores['scores'] = []
  for (const [index, scored] of all.entries()) {
    const own = entrants[index]!.target.run
    const isFair = !own || test.examples.every(await heldOutBy(context, own.run))
    scores.push({
      ...taskScores(scored.measurements, seed),
      leads: all.map((rival) => leadOver(scored, rival)),
      row_scores: mainRowScores(scored).slice(0, limits.count),
      notes: [...(isFair ? [] : [MAY_HAVE_TRAINED]), ...replyNotes(test, scored)],
    })
  }

  const shown = test.examples.slice(0, limits.count)
  const replies = all.map(({ outcomes }) =>
    outcomes
      .slice(0, limits.count)
      .map((outcome) =>
        'refused' in outcome ? { text: '', stopped: false } : { text: textOf(outcome.reply), stopped: outcome.ended },
      ),
  )
  const answers = shown.map(({ answer }) => textOf(answer))
  return {
    prompts: shown.map(({ messages }) => messages),
    replies,
    task: { kind: test.task.kind, rows, headline, answers, scores },
  }
}
