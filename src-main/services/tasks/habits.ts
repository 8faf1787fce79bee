/** What a run's training implies for any reply that it gives. Scoring, `predict` and the API server must agree on it. */
import type { Run } from '../../contract/run'
import type { Context } from '../../runtime/context'
import { runFiles } from '../../runtime/run-files'
import { trainedPromptsOf } from '../exports/trained-prompts'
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

export async function habitsOf(context: Context, run: Run | undefined): Promise<Habits> {
  if (!run) return {}
  const { system } = await trainedPromptsOf(context, run)
  const shots = (await readTask(runFiles(context.home, run.run).folder))?.shots ?? []
  const reasons = shots.length > 0 ? shots.some(({ answer }) => answer.reasoning_content) : undefined
  return { system, reasons, question: usualQuestionIn(shots) }
}
