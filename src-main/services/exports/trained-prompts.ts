/** Finds out how a run's prompts were made up, from what the run has stored. */
import { existsSync } from 'node:fs'
import { isRawText } from '../../contract/methods'
import { parseRunName, type Run } from '../../contract/run'
import { traitsOf } from '../../contract/run-kinds'
import { TrainedPrompts } from '../../contract/trained-prompts'
import { conversationAfter } from '../../rl/common/transcripts'
import type { Context } from '../../runtime/context'
import { runFiles } from '../../runtime/run-files'
import { listGroups, readGroup } from '../../store/episodes'
import { findRun } from '../../store/runs'
import { PromptRecorder } from '../../tokenization/prompt-recorder'
import { readJson, readPrompts } from '../runs/integrity'
import { systemPromptOf } from '../targets'

/** An agent's prompts are taken from this many of its first groups of episodes. */
const GROUPS = 8

function fromEpisodes({ db }: Context, { run }: Run): TrainedPrompts {
  const recorder = new PromptRecorder()
  const groups = listGroups(db, { run, held_out: false }).slice(0, GROUPS)
  for (const { opening, turns } of groups.flatMap((id) => readGroup(db, id))) {
    if (!opening) continue
    let { messages } = opening
    for (const turn of turns) {
      recorder.add({ messages, tools: opening.tools }, () => turn.unhinted ?? turn.prompt)
      messages = conversationAfter(messages, turn)
    }
  }
  return recorder.recorded
}

async function fromFiles({ home }: Context, { run }: Run): Promise<TrainedPrompts> {
  const { trainedPrompts, prompts, heldOut } = runFiles(home, run)
  if (existsSync(trainedPrompts))
    return readJson(trainedPrompts, TrainedPrompts, 'Restore it from a backup, or delete it.')
  // A run made by an earlier release has only its held-out prompts, without their tools or tokens.
  // If those are lost too, its weights can still be exported.
  const stored = await readPrompts(prompts).catch(() => [])
  const recorder = new PromptRecorder()
  for (const messages of await readPrompts(heldOut).catch(() => stored)) recorder.add({ messages })
  return { system: recorder.recorded.system, samples: stored.map((messages) => ({ chat: { messages } })) }
}

/** The result's `system` is the recipe's system prompt, or else one that all of the run's conversations shared. */
export async function trainedPromptsOf(context: Context, run: Run): Promise<TrainedPrompts> {
  if (isRawText(run.recipe.method)) return { samples: [] }
  const prompts = traitsOf(run.recipe).hasEpisodes ? fromEpisodes(context, run) : await fromFiles(context, run)
  // A later stage still knows the tools of the stages before it, and needs a template that has a place for them.
  const parent = run.recipe.from && findRun(context.db, parseRunName(run.recipe.from).id)
  const inherited = parent ? (await trainedPromptsOf(context, parent)).tools : undefined
  const tools = inherited?.length && prompts.tools?.length === 0 ? inherited : prompts.tools
  return { ...prompts, tools, system: systemPromptOf(run) ?? prompts.system }
}
