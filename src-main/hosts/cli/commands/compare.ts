import type { Command } from 'commander'
import { z } from 'zod'
import { type ChatReply, ChatRequest } from '../../../contract/chat'
import { type ComparedScores, type Contender, MAX_PROMPTS } from '../../../contract/comparison'
import type { Message } from '../../../contract/dataset'
import { WhetstoneError } from '../../../contract/errors'
import { shownPrompt } from '../../../contract/picture'
import { isScoredOnTask } from '../../../contract/run'
import { isRunName, resolveTarget, systemPromptOf } from '../../../services/targets'
import { numberIn } from '../arguments'
import { imageOption, readImages, userMessage } from '../images'
import { describeContenders } from '../results-summary'
import type { Session } from '../session'
import { escapeControls } from '../text'

interface Options {
  prompt?: string
  image?: string[]
  system?: string
  count: number
  maxTokens?: number
  scores: boolean
  scoreRows?: number
}

interface Answered {
  prompts: Message[][]
  replies: ChatReply[][]
  task?: ComparedScores
}

function describePrompt(messages: Message[]): string {
  const { prompt, pictures = [] } = shownPrompt(messages)
  return `> ${[...pictures.map(({ name, path }) => `[${name ?? path}]`), prompt].join(' ')}`
}

function describeComparison(contenders: Contender[], { prompts, replies, task }: Answered): string {
  const names = contenders.map(({ target, system }) => `${target}${system ? ', instructed' : ''}`)
  const blocks = prompts.flatMap((messages, index) => [
    describePrompt(messages),
    ...(task ? [`[the right answer]\n${task.answers[index]}`] : []),
    ...names.map((name, own) => `[${name}]\n${replies[own]![index]!.text}`),
  ])
  return escapeControls([...blocks, ...(task ? [describeContenders(task, names)] : [])].join('\n\n'))
}

export function addCompare(program: Command, session: Session): void {
  const { max_tokens } = ChatRequest.shape
  program
    .command('compare')
    .description("compare each target with the base model, on --prompt or the first run's held-out prompts")
    .argument('<targets...>', 'runs, RUN@STEP or models')
    .option('--prompt <text>', 'the one prompt to answer')
    .addOption(imageOption('pictures to send with that prompt'))
    .option('--system <text>', 'also try the base model with this system prompt')
    .option('--count <number>', 'how many held-out prompts', numberIn(max_tokens.unwrap().max(MAX_PROMPTS)), 10)
    .option('--max-tokens <count>', 'the longest reply', numberIn(max_tokens))
    .option(
      '--score-rows <count>',
      'how many held-out rows to score (default: as the run did)',
      numberIn(z.int().min(1)),
    )
    .option('--no-scores', "show free replies, and do not score them on the run's task")
    .action(async (targets: string[], options: Options) => {
      const { image, prompt = image && '', system, count, maxTokens, scoreRows } = options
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
      const isScored = prompt === undefined && options.scores && isScoredOnTask(first!.run!)
      if (scoreRows !== undefined && !isScored) {
        const message = 'There is nothing for --score-rows to do, since these replies are not scored.'
        throw new WhetstoneError('bad_request', message, 'Leave it out.')
      }
      let answered: Answered
      if (isScored) {
        answered = await session.call('comparisons.score', {
          run: run!,
          contenders,
          count,
          score_rows: scoreRows,
          max_tokens: maxTokens,
        })
      } else {
        const prompts =
          prompt === undefined
            ? (await session.call('comparisons.prompts', { run: run! })).prompts.slice(0, count)
            : [[userMessage(prompt, await readImages(session, image))]]
        answered = {
          prompts,
          ...(await session.call('comparisons.answer', { contenders, prompts, max_tokens: maxTokens })),
        }
      }
      session.output.result({ contenders, ...answered }, () => describeComparison(contenders, answered))
    })
}
