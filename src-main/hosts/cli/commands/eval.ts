import { existsSync } from 'node:fs'
import { type Command, InvalidArgumentError, Option } from 'commander'
import type { EvaluateResult } from '../../../contract/client'
import type { Reading } from '../../../contract/dataset'
import { sentenceOf } from '../../../contract/score-text'
import { isModulePath } from '../../../contract/scoring-recipe'
import { readingOptions } from '../arguments'
import { askJudgeConsent } from '../consent'
import { describeSkill, printWarnings } from '../forecast-summaries'
import { withAnswers } from '../questions'
import { describeCalibration, describePairScores, describeTaskScores } from '../results-summary'
import type { Session } from '../session'
import { describeMeasures } from '../summaries'
import { count, loss, oneLine } from '../text'

interface Options extends Reading {
  data: string
  adapter?: string
  dates?: (string | null)[]
  metric?: string[]
  /** False under `--no-metrics`. */
  metrics: boolean
  judge?: string
  judgeModel?: string
  yes?: boolean
  out?: string
  overwrite?: boolean
}

/** Reads one `--metric`, which may list several names with commas. */
function addMetrics(text: string, earlier: string[] = []): string[] {
  const entries = isModulePath(text) && existsSync(text) ? [text] : text.split(',').map((name) => name.trim())
  if (entries.includes('')) throw new InvalidArgumentError('Name a metric, such as accuracy.')
  return [...earlier, ...entries]
}

function describeTask(score: EvaluateResult): string[] {
  const ofPairs = describePairScores(score)
  if (ofPairs) return [`${ofPairs}\n`]
  const { metrics, intervals, scored_rows, calibration, path } = score
  if (!metrics || !intervals) return []
  const after = { metrics, intervals }
  const sentence = sentenceOf({ headline: Object.keys(metrics)[0]!, rows: scored_rows!, before: null, after }, 'row')
  return [
    `${oneLine(sentence)}\n\n${describeTaskScores(after)}\n`,
    ...(calibration ? [describeCalibration(calibration)] : []),
    ...(path === undefined ? [] : [`Saved the rows and their replies to ${path}`]),
  ]
}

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
    .description('score a run or a model on a file: by its replies and loss, its reward, or its forecast error')
    .argument('<target>', 'a run, RUN@STEP or a model')
    .requiredOption('--data <file>', 'the rows to score')
    .option(
      '--metric <name>',
      "a metric, or a module's path; by default the run's, or those that suit the rows",
      addMetrics,
    )
    .addOption(new Option('--no-metrics', 'measure only the loss, and write no replies').conflicts('metric'))
    .option('--judge <model>', 'the model or the OpenAI-compatible address for the metric judge')
    .option('--judge-model <name>', 'the name of the model to request from that address')
    .option('--yes', "agree to the judge's address, and to fetching pictures, without being asked")
    .option('--out <file>', 'save each row with its reply and its score, in the format that the name ends with')
    .option('--overwrite', 'replace a file that is already there')
    .option('--adapter <path>', 'a GGUF adapter or a PEFT folder to put on the model')
    .option('--dates <first,last>', 'the period on which to score a forecaster; either end may be left out', readDates)
  for (const option of readingOptions()) command.addOption(option)
  command.action(async (target: string, { metric, metrics, judgeModel, yes, ...options }: Options) => {
    if (metrics) await askJudgeConsent(session, options.judge, yes)
    const request = { ...options, metrics: metrics ? metric : [], judge_model: judgeModel, target }
    const score = await withAnswers(session, request, (input) => session.client.evaluate(input, session.options), {
      yes,
    })
    printWarnings(session.output, score.warnings)
    if (score.channels) return session.output.result(score, () => describeSkill(score.channels!))
    session.output.result(score, () =>
      [
        ...describeTask(score),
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
