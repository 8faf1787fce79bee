/** Compares several models' replies to the same prompts. */
import type { Calls } from '../contract/channels'
import { type Contender, MAX_PROMPTS } from '../contract/comparison'
import type { Message } from '../contract/dataset'
import { WhetstoneError } from '../contract/errors'
import { isRawText } from '../contract/methods'
import { withContentParts } from '../contract/picture'
import type { Handlers } from '../contract/protocol'
import { isScoredOnTask, parseRunName, type Run } from '../contract/run'
import type { Context } from '../runtime/context'
import { writeRows } from './datasets/writing'
import { runKindOf } from './runs/kinds/registry'
import { currentRun } from './runs/orphans'
import { comparedWith, resolveTarget, systemPromptOf, type Target } from './targets'
import { habitsOf } from './tasks/habits'
import { hasPictures, withEncoder, withQuestion } from './tasks/picture-prompts'

/** Adds a contender's system prompt, in front of any that the prompt already has. */
function withSystemPrompt(prompt: Message[], contender: Contender, raw: boolean): Message[] {
  const system = contender.system ?? (raw || prompt[0]!.role === 'system' ? undefined : contender.default_system)
  if (!system?.trim()) return prompt
  if (prompt[0]!.role !== 'system') return [{ role: 'system', content: system }, ...prompt]
  return prompt.with(0, { role: 'system', content: `${system}\n\n${prompt[0]!.content}` })
}

/** Removes the run's own system prompt. Each contender is given its own when it answers. */
function withoutOwnSystemPrompt(prompt: Message[], run: Run): Message[] {
  return prompt[0]?.role === 'system' && prompt[0].content === systemPromptOf(run) ? prompt.slice(1) : prompt
}

type ComparisonHandlers = Pick<Handlers<Calls>, Extract<keyof Calls, `comparisons.${string}`>>

export function comparisonHandlers(context: Context, chat: Pick<Handlers<Calls>, 'chat.reply'>): ComparisonHandlers {
  return {
    async 'comparisons.prompts'({ run: name }) {
      const run = currentRun(context, parseRunName(name).id)
      const prompts = await runKindOf(run.recipe).heldOutPrompts(context, run)
      if (prompts.length === 0)
        throw new WhetstoneError('no_usable_rows', `The run ${run.run} held out no prompts.`, 'Type a prompt instead.')
      return { prompts: prompts.slice(0, MAX_PROMPTS).map((prompt) => withoutOwnSystemPrompt(prompt, run)) }
    },

    async 'comparisons.answer'({ contenders, prompts, max_tokens }, call) {
      const { signal, report } = call
      // Resolve every target first, so that a typo in the last one fails before any reply is generated.
      const targets: Target[] = []
      for (const { target, adapter } of contenders) targets.push(await resolveTarget(context, target, call, adapter))
      const raw = targets.some(({ run }) => isRawText(run?.recipe.method))
      let question: string | undefined
      if (prompts.some((messages) => hasPictures({ messages }))) {
        for (const target of targets) await withEncoder(context, target, { ...call, raw })
        // A picture with no text gets the first run's question from every contender, so that they answer the same one.
        question = (await habitsOf(context, targets.find(({ run }) => run)?.run)).question
      }

      const replies = []
      for (const [index, contender] of contenders.entries()) {
        const { target, adapter } = contender
        const own = []
        const tuned = targets.find(({ run }) => run?.model_id === targets[index]!.model.id)?.run
        for (const prompt of prompts) {
          const done = index * prompts.length + own.length
          report({ label: 'Writing the replies', done, total: contenders.length * prompts.length, unit: 'replies' })
          const request = {
            target,
            adapter,
            messages: withSystemPrompt(withQuestion(prompt, question), contender, raw),
            max_tokens,
            raw,
            temperature: 0,
            tools: false,
            question_from: tuned?.run,
          }
          own.push(await chat['chat.reply'](request, { signal, report: () => {} }))
          signal.throwIfAborted()
        }
        replies.push(own)
      }
      return { replies }
    },

    async 'comparisons.score'({ run: name, contenders, ...limits }, call) {
      const run = currentRun(context, parseRunName(name).id)
      if (!isScoredOnTask(run)) {
        const hint = 'Compare its replies without scores, or repeat it with held-out rows and metrics.'
        throw new WhetstoneError('bad_request', `The run ${run.run} is not scored on a task.`, hint)
      }
      const entrants = []
      for (const contender of contenders) {
        entrants.push({
          target: comparedWith(run, await resolveTarget(context, contender.target, call, contender.adapter)),
          instruct: (messages: Message[]) => withSystemPrompt(withoutOwnSystemPrompt(messages, run), contender, false),
        })
      }
      // The metrics are slow to load.
      const { scoreContenders } = await import('./scores/contenders')
      const { prompts, ...scored } = await scoreContenders(context, run, entrants, limits, call)
      return { prompts: prompts.map((prompt) => withoutOwnSystemPrompt(prompt, run)), ...scored }
    },

    'comparisons.save'({ choices, name, out }, call) {
      const reply = (content: string) => [{ role: 'assistant', content }]
      const rows = choices.map(({ prompt, chosen, rejected }) => ({
        prompt: prompt.map(withContentParts),
        chosen: reply(chosen),
        rejected: reply(rejected),
      }))
      return writeRows(
        context,
        rows,
        { name, out, ifNone: ['No reply was preferred to another.', 'Judge more prompts.'] },
        call,
      )
    },
  }
}
