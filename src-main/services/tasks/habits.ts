/** What a run's training implies for any reply that it gives. Scoring, `predict` and the API server must agree on it. */
import { parseRunName, type Run } from '../../contract/run'
import { traitsOf } from '../../contract/run-kinds'
import type { Prompt } from '../../contract/task'
import type { Context } from '../../runtime/context'
import { runFiles } from '../../runtime/run-files'
import { findRun } from '../../store/runs'
import { listTasks } from '../../store/tasks'
import { trainedPromptsOf } from '../exports/trained-prompts'
import { readPrompts } from '../runs/integrity'
import { readTask } from './files'
import { usualQuestionIn } from './picture-prompts'

export interface Habits {
  /** As in an export, this is the recipe's system prompt, or else one that all of the run's rows shared. */
  system?: string | undefined
  /** Whether replies start with reasoning, as a few training rows show. It is undefined if none was kept. */
  reasons?: boolean | undefined
  /** What its rows usually ask about a picture. It is asked of one that comes with no text. */
  question?: string | undefined
}

/** An agent's tasks, or a few of any other run's prompts. A run can be used though its file of those is lost. */
async function promptsOf({ db, home }: Context, { run, recipe }: Run): Promise<Prompt[]> {
  if (traitsOf(recipe).hasEpisodes) return listTasks(db, run).map(({ content }) => ({ messages: content.prompt }))
  const { folder, prompts } = runFiles(home, run)
  const shots = (await readTask(folder))?.shots ?? []
  if (shots.length > 0) return shots
  return (await readPrompts(prompts).catch(() => [])).map((messages) => ({ messages }))
}

/** What a run's rows usually ask about a picture. A stage whose data has no pictures asks as the one before it did. */
export async function pictureQuestionOf(context: Context, run: Run | undefined): Promise<string | undefined> {
  if (run?.data?.pictures) return usualQuestionIn(await promptsOf(context, run))
  const from = run?.recipe.from
  return from ? pictureQuestionOf(context, findRun(context.db, parseRunName(from).id)) : undefined
}

export async function habitsOf(context: Context, run: Run | undefined): Promise<Habits> {
  if (!run) return {}
  const { system } = await trainedPromptsOf(context, run)
  const shots = (await readTask(runFiles(context.home, run.run).folder))?.shots ?? []
  const reasons = shots.length > 0 ? shots.some(({ answer }) => answer.reasoning_content) : undefined
  return { system, reasons, question: await pictureQuestionOf(context, run) }
}
