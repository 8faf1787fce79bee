import type { Command } from 'commander'
import { type Predicted, PromptReading } from '../../../contract/calls/predictions'
import { calls } from '../../../contract/channels'
import { describeRow } from '../../../contract/dataset'
import { keepHeapSmall } from '../../../formats/small-heap'
import { numberIn, readingOptions } from '../arguments'
import { printWarnings } from '../forecast-summaries'
import { FETCH_HELP, withAnswers } from '../questions'
import type { Session } from '../session'
import { count, duration } from '../text'

interface Options extends PromptReading {
  data: string
  out: string
  schema?: string
  maxTokens?: number
  adapter?: string
  overwrite?: boolean
  yes?: boolean
}

const SKIPPED_SHOWN = 10

function summaryOf({ path, rows, seconds, resumed, skipped, rejected, columns }: Predicted): string {
  const shown = rejected.slice(0, SKIPPED_SHOWN)
  return [
    `Wrote ${path}: ${count(rows, 'row')} in ${duration(seconds)}.`,
    resumed > 0 && `An earlier try had predicted ${count(resumed)} of them.`,
    skipped > 0 &&
      `${count(skipped, 'row')} ${skipped === 1 ? 'has' : 'have'} no ${columns.score ? 'score' : 'prediction'}:`,
    ...shown.map((row) => `  ${describeRow(row)}: ${row.reason}`),
    skipped > shown.length && `  and ${count(skipped - shown.length)} more.`,
  ]
    .filter(Boolean)
    .join('\n')
}

export function addPredict(program: Command, session: Session): void {
  const limit = numberIn(calls['predictions.create'].input.shape.max_tokens)
  const command = program
    .command('predict')
    .description(
      'copy the rows of a file, each with a prediction or a score; after an interruption, run it again to go on',
    )
    .argument('<target>', 'a run, RUN@STEP or a model')
    .requiredOption('--data <file>', 'the rows to predict, or a folder of pictures')
    .requiredOption('--out <file>', 'the file to write, in the format that its name ends with')
    .option('--schema <file>', 'a JSON Schema that every reply must fit')
    .option('--max-tokens <count>', 'the longest reply, in tokens', limit)
    .option('--adapter <path>', 'a GGUF adapter or a PEFT folder to put on the model')
    .option('--overwrite', 'replace a file that is already there')
    .option('--yes', FETCH_HELP)
  for (const option of readingOptions()) if (option.attributeName() in PromptReading.shape) command.addOption(option)
  command.action(async (target: string, { maxTokens, yes, ...options }: Options) => {
    keepHeapSmall()
    const request = { ...options, target, max_tokens: maxTokens }
    const result = await withAnswers(session, request, (input) => session.client.predict(input, session.options), {
      yes,
    })
    printWarnings(session.output, result.warnings)
    session.output.result(result, () => summaryOf(result))
  })
}
