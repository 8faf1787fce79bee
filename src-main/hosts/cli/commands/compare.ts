import type { Command } from 'commander'
import { ChatRequest } from '../../../contract/chat'
import { type Contender, MAX_PROMPTS } from '../../../contract/comparison'
import { WhetstoneError } from '../../../contract/errors'
import { isRunName, resolveTarget, systemPromptOf } from '../../../services/targets'
import { numberIn } from '../arguments'
import type { Session } from '../session'
import { escapeControls } from '../text'

interface Options {
  prompt?: string
  system?: string
  count: number
  maxTokens?: number
}

export function addCompare(program: Command, session: Session): void {
  const { max_tokens } = ChatRequest.shape
  program
    .command('compare')
    .description("compare each target with the base model, on --prompt or the first run's held-out prompts")
    .argument('<targets...>', 'runs, RUN@STEP or models')
    .option('--prompt <text>', 'the one prompt to answer')
    .option('--system <text>', 'also try the base model with this system prompt')
    .option('--count <number>', 'how many held-out prompts', numberIn(max_tokens.unwrap().max(MAX_PROMPTS)), 10)
    .option('--max-tokens <count>', 'the longest reply', numberIn(max_tokens))
    .action(async (targets: string[], { prompt, system, count, maxTokens }: Options) => {
      const run = targets.find(isRunName)
      if (!run && prompt === undefined)
        throw new WhetstoneError('bad_request', 'Only a run has held-out prompts.', 'Name a run, or pass --prompt.')
      const first = run ? await resolveTarget(session.app.context, run) : undefined
      const base = first?.model.id ?? targets[0]!
      const default_system = systemPromptOf(first?.run)
      const contenders: Contender[] = [
        { target: base, default_system },
        ...(system === undefined ? [] : [{ target: base, system }]),
        ...targets.filter((target) => target !== base).map((target) => ({ target })),
      ]
      const prompts =
        prompt === undefined
          ? (await session.call('comparisons.prompts', { run: run! })).prompts.slice(0, count)
          : [[{ role: 'user' as const, content: prompt }]]
      const { replies } = await session.call('comparisons.answer', { contenders, prompts, max_tokens: maxTokens })

      const answers = (index: number) =>
        contenders.map(
          ({ target, system }, own) => `[${target}${system ? ', instructed' : ''}]\n${replies[own]![index]!.text}`,
        )
      session.output.result({ contenders, prompts, replies }, () =>
        escapeControls(
          prompts.flatMap((messages, index) => [`> ${messages.at(-1)!.content}`, ...answers(index)]).join('\n\n'),
        ),
      )
    })
}
