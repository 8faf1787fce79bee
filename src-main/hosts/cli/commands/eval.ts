import { type Command, InvalidArgumentError } from 'commander'
import type { Reading } from '../../../contract/dataset'
import { readingOptions } from '../arguments'
import { describeSkill, printWarnings } from '../forecast-summaries'
import type { Session } from '../session'
import { describeMeasures } from '../summaries'
import { count, loss } from '../text'

type Options = Reading & { data: string; adapter?: string; dates?: (string | null)[] }

/** Reads `FIRST,LAST`, also as a recipe writes it. Either may be left out, and one date alone is the whole period. */
function readDates(text: string): (string | null)[] {
  const ends = text.replace(/[[\]"']/g, '').split(/,|\.\./)
  if (ends.length > 2 || text.trim() === '')
    throw new InvalidArgumentError('Write it as FIRST,LAST, such as 2009-01,2009-06. Either may be left out.')
  return [ends[0]!, ends.at(-1)!].map((end) => (/^\s*(null)?\s*$/.test(end) ? null : end.trim()))
}

export function addEval(program: Command, session: Session): void {
  const command = program
    .command('eval')
    .description('measure the loss, the reward or the forecast error of a run or a model on a file')
    .argument('<target>', 'a run, RUN@STEP or a model')
    .requiredOption('--data <file>', 'the rows to score')
    .option('--adapter <path>', 'a GGUF adapter or a PEFT folder to put on the model')
    .option('--dates <first,last>', 'the period on which to score a forecaster; either end may be left out', readDates)
  for (const option of readingOptions()) command.addOption(option)
  command.action(async (target: string, options: Options) => {
    const score = await session.client.evaluate({ ...options, target }, session.options)
    printWarnings(session.output, score.warnings)
    if (score.channels) return session.output.result(score, () => describeSkill(score.channels!))
    session.output.result(score, () =>
      [
        score.loss === undefined
          ? `Reward ${loss(score.reward!)} over ${count(score.rows, 'task')}.`
          : `Loss ${loss(score.loss)} over ${count(score.trained_tokens!, 'trained token')} in ${count(score.rows, 'row')}.`,
        describeMeasures(score),
        score.truncated > 0 && `Cut short: ${count(score.truncated, 'row')}.`,
        score.dropped > 0 && `Left out: ${count(score.dropped, 'row')}. \`whetstone data inspect\` says why.`,
      ]
        .filter(Boolean)
        .join('\n'),
    )
  })
}
