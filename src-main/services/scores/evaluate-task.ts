/** The task's scores on a file that the user names, and the file of its scored rows. */
import { resolve } from 'node:path'
import { toFailure, WhetstoneError } from '../../contract/errors'
import { picturesIn, shownPrompt } from '../../contract/picture'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import { listedMetrics } from '../../contract/recipe-rules'
import { type TaskExample, taskKinds, type TaskSpec } from '../../contract/task'
import { writeTable } from '../../datasets/writers/formats'
import type { TableColumn } from '../../datasets/writers/table'
import { rowScores, taskScores } from '../../metrics/task/score'
import { textOf } from '../../metrics/task/text'
import type { Context } from '../../runtime/context'
import { inputFiles, runFiles } from '../../runtime/run-files'
import { writeOutput } from '../output/write'
import { temperatureOf } from '../tasks/calibration'
import { readExamples, readTask } from '../tasks/files'
import { checkMetricsFit, countUnfitAnswers, tryOutsideMetrics } from './chosen-metrics'
import { rateReplies } from './confidence'
import { heldOutBy } from './held-out'
import type { Scoring } from './request'
import { mainRowScores, replyNotes } from './results'
import { type Scored, scoreExamples, type TaskTest } from './task-scoring'
import { trainedRowNotes } from './trained-rows'

/** Whether any of the answers is one that the task could have. */
function fits({ kind, labels }: TaskSpec, examples: TaskExample[]): boolean {
  const known = new Set(labels?.map(({ label }) => label))
  if (labels) return examples.some(({ answer }) => known.has(textOf(answer)))
  return countUnfitAnswers(taskKinds[kind].metrics[0], examples) < examples.length
}

/** A run is held to its own labels or schema, and scored by its own metrics. Any other target takes the file's. */
async function testOnFile({ home }: Context, { run, request }: Scoring, folder: string) {
  const ofFile = await readTask(folder)
  const examples = ofFile ? await readExamples(inputFiles(folder).heldOutRows) : []
  if (!ofFile || examples.length === 0)
    throw new WhetstoneError('no_usable_rows', 'No row has a reply to score.', 'Give rows that end with an answer.')
  const ofRun = run && (await readTask(runFiles(home, run.run).folder))
  const isOwn = ofRun !== undefined && fits(ofRun, examples)
  const task = isOwn ? { ...ofRun, max_tokens: Math.max(ofRun.max_tokens, ofFile.max_tokens) } : ofFile
  const usual = taskKinds[task.kind].metrics
  const own = isOwn ? listedMetrics({ ...run!.recipe, metrics: run!.recipe.metrics ?? usual }) : []
  // Naming a judge is enough to ask for its marks.
  const byDefault = [...(own.length > 0 ? own : usual), ...(request.judge === undefined ? [] : ['judge'])]
  const test: TaskTest = {
    ...{ task, examples, metrics: [...new Set(request.metrics ?? byDefault)] },
    judge: request.judge ?? run?.recipe.judge,
    judge_model: request.judge_model ?? (request.judge === undefined ? run?.recipe.judge_model : undefined),
  }
  const other = `These answers are not the run's ${ofRun && taskKinds[ofRun.kind].label}, so they are scored as a task of their own.`
  return { test, isOwn, warnings: ofRun && !isOwn ? [other] : [] }
}

/** Writes each row with its reply and its scores, and returns the writer's notes. */
function writeScoredRows(path: string, { examples }: TaskTest, scored: Scored, confidences: number[]) {
  const [scores, hasFiles] = [mainRowScores(scored), examples.some(({ place }) => place.file !== undefined)]
  const paths = examples.map(({ messages }) => picturesIn(messages).map(({ name, path }) => name ?? path))
  const hasPictures = paths.some(({ length }) => length > 0)
  const columns: TableColumn[] = [
    ...(hasFiles ? [{ name: 'file' }] : []),
    { name: 'row', type: 'integer' },
    ...(hasPictures ? [{ name: 'image' }] : []),
    ...['prompt', 'answer', 'reply'].map((name) => ({ name })),
    ...['confidence', 'score', ...Object.keys(rowScores(scored.measurements, 0))].map((name) => ({
      name,
      type: 'number' as const,
    })),
  ]
  const rows = examples.map(({ place, messages, answer }, index) => [
    ...(hasFiles ? [place.file] : []),
    place.row,
    ...(hasPictures ? [paths[index]!.join('\n')] : []),
    ...[shownPrompt(messages).prompt, textOf(answer), textOf(scored.rows[index]!.reply)],
    ...[confidences[index], scores[index], ...Object.values(rowScores(scored.measurements, index))],
  ])
  return writeTable(path, columns, rows)
}

async function scoreFile(context: Context, scoring: Scoring, folder: string, call: CallContext<Progress>) {
  const { request, run, recipe } = scoring
  const { test, isOwn, warnings } = await testOnFile(context, scoring, folder)
  warnings.push(...checkMetricsFit(request.metrics ?? [], test, 'bad_request'))
  const isJudged = test.metrics.includes('judge')
  if (isJudged && test.judge === undefined)
    throw new WhetstoneError('bad_request', 'The metric "judge" has no model to ask.', 'Name one with `--judge`.')
  if (!isJudged && (request.judge ?? request.judge_model) !== undefined)
    warnings.push('The judge was not asked, since "judge" is not among the metrics.')
  await tryOutsideMetrics(context, test, 'bad_request', call.signal)

  const scored = await scoreExamples(context, scoring, test, { ...call, subject: 'the replies' })
  const temperature = isOwn ? temperatureOf(context, scoring) : 1
  // The temperature was fitted on the run's held-out rows.
  const isHeldOut = temperature === 1 ? () => false : await heldOutBy(context, run!.run)
  const wasFitted = (row: number) => isHeldOut(test.examples[row]!)
  const { confidences, calibration } = rateReplies(scored, temperature, wasFitted)
  warnings.push(...replyNotes(test, scored))
  warnings.push(...(await trainedRowNotes(context, run, inputFiles(folder).train, call.signal)))

  const path = request.out === undefined ? undefined : resolve(request.out)
  if (path !== undefined) {
    const write = (temporary: string) => writeScoredRows(temporary, test, scored, confidences)
    warnings.push(...(await writeOutput(context, path, { ...request, run: run?.run }, write)))
  }
  return {
    ...taskScores(scored.measurements, recipe.seed),
    scored_rows: test.examples.length,
    ...(calibration && { calibration }),
    ...(path !== undefined && { path }),
    ...(warnings.length > 0 && { warnings }),
  }
}

/**
 * Scores a target on the rows that were tokenized into `folder`. If the user named no metric, judge or file,
 * a failure is only a warning, so that they still get the loss.
 */
export async function evaluateTask(context: Context, scoring: Scoring, folder: string, call: CallContext<Progress>) {
  try {
    return await scoreFile(context, scoring, folder, call)
  } catch (error) {
    const { code, message, hint } = toFailure(error)
    const { metrics, judge, out } = scoring.request
    if ((metrics ?? judge ?? out) !== undefined || call.signal.aborted || code === 'cancelled') throw error
    return { warnings: [`The replies could not be scored. ${message} ${hint}`] }
  }
}
