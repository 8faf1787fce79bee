/** Puts a checkpoint's scores, its baselines and its mistakes together as its results. */
import { picturesIn, shownPrompt } from '../../contract/picture'
import { keepsBest } from '../../contract/recipe-rules'
import type { Results, ScoredRow } from '../../contract/results'
import type { Run } from '../../contract/run'
import { baselineLabels, baselineNotes, grouped, sentenceOf } from '../../contract/score-text'
import type { Baseline } from '../../contract/task-metrics'
import { classReport, coverageCurve, differingFields } from '../../metrics/task/report'
import { differences, rowScores, taskScores } from '../../metrics/task/score'
import { textOf } from '../../metrics/task/text'
import { calibrateReplies } from './confidence'
import type { Scored, TaskTest } from './task-scoring'

/** Longer text is cut short in a row that is kept for showing. */
const MAX_SHOWN_CHARACTERS = 4000

const clipped = (text: string) =>
  text.length > MAX_SHOWN_CHARACTERS ? `${text.slice(0, MAX_SHOWN_CHARACTERS).replace(/\p{Surrogate}$/u, '')}…` : text

/** Each row's score by the first metric that has one for a row. With none, as under macro F1 alone, equal text is 1. */
export function mainRowScores({ rows, measurements }: Scored): readonly number[] {
  const values = Object.values(measurements).find(({ values }) => values)?.values
  return values ?? rows.map(({ answer, reply }) => Number(textOf(answer) === textOf(reply)))
}

const countCutOff = (outcomes: Scored['outcomes']) => outcomes.filter((each) => 'ended' in each && !each.ended).length

/** Says how many rows got no reply or only part of one, and what else limits their scores. */
export function replyNotes(
  { task, examples, judge, judge_model }: TaskTest,
  { outcomes, measurements }: Scored,
): string[] {
  const among = (count: number) => `${grouped(count)} of the ${grouped(outcomes.length)}`
  const refusals = outcomes.flatMap((outcome) => ('refused' in outcome ? outcome.refused : []))
  const cut = countCutOff(outcomes)
  const labels = new Set(task.labels?.map(({ label }) => label))
  const unknown = task.labels ? examples.filter(({ answer }) => !labels.has(textOf(answer))).length : 0
  const unseen = 'judge' in measurements ? examples.filter(({ messages }) => picturesIn(messages).length > 0).length : 0
  return [
    refusals.length > 0 && `In ${among(refusals.length)} rows the reply counts as empty. ${refusals[0]}`,
    cut > 0 && `In ${among(cut)} rows the reply was cut off at ${grouped(task.max_tokens)} tokens.`,
    unknown > 0 &&
      `In ${among(unknown)} rows the answer is a label that no training row has, so no reply can be right.`,
    unseen > 0 &&
      `The judge, ${judge_model ?? judge}, cannot see the pictures in ${among(unseen)} rows. It goes by the right answer alone.`,
  ].filter((note) => note !== false)
}

/** The rows that are not wholly right: the lowest score first, and among equals the most confident. */
function wrongRows({ task, examples }: TaskTest, scored: Scored, confidences: number[]): ScoredRow[] {
  const scores = mainRowScores(scored)
  return [...scores.keys()]
    .filter((index) => scores[index]! < 1)
    .sort((one, other) => scores[one]! - scores[other]! || confidences[other]! - confidences[one]!)
    .map((index) => {
      const [{ place, messages }, row] = [examples[index]!, scored.rows[index]!]
      const isClipped = [row.answer, row.reply].some((message) => textOf(message).length > MAX_SHOWN_CHARACTERS)
      const shown = shownPrompt(messages)
      return {
        place,
        ...shown,
        prompt: clipped(shown.prompt),
        answer: clipped(textOf(row.answer)),
        reply: clipped(textOf(row.reply)),
        ...(isClipped && { clipped: true }),
        confidence: confidences[index]!,
        scores: rowScores(scored.measurements, index),
        ...(task.kind === 'json' && { fields: differingFields(row) }),
      }
    })
}

/** Names the baselines that ran out of tokens in most rows. With room to finish, they might have scored more. */
function cutOffNotes({ task }: TaskTest, rivals: [Baseline['name'], Scored][]): string[] {
  const cut = rivals.filter(([, { outcomes }]) => 2 * countCutOff(outcomes) > outcomes.length)
  if (cut.length === 0) return []
  const names = cut.map(([name]) => baselineLabels[name]).join(' and of ')
  return [
    `Most replies of ${names} were cut off at ${grouped(task.max_tokens)} tokens, which is more than the answers need.`,
  ]
}

function runNotes({ recipe, data }: Run, rows: number): string[] {
  const heldOut = data?.eval_rows ?? rows
  return [
    rows < heldOut &&
      `A random ${grouped(rows)} of the ${grouped(heldOut)} held-out rows were scored, the same for every model.`,
    keepsBest(recipe) && 'These rows also chose the checkpoint, so it may do a little worse on new rows.',
  ].filter((note) => note !== false)
}

/** `wrong` holds every wrong row. `results.show` gives the first of them. */
export function buildResults(
  run: Run,
  step: number,
  test: TaskTest,
  trained: Scored,
  rivals: [Baseline['name'], Scored][],
): Results {
  const { seed } = run.recipe
  const after = taskScores(trained.measurements, seed)
  const baselines = rivals.map(([name, { measurements }]) => ({
    name,
    ...taskScores(measurements, seed),
    gain: differences(trained.measurements, measurements, seed),
  }))
  const untuned = baselines.find(({ name }) => name === 'untuned')
  const before = untuned ? { metrics: untuned.metrics, intervals: untuned.intervals } : null
  const [headline, rows] = [Object.keys(after.metrics)[0]!, test.examples.length]
  const { confidences, calibration } = calibrateReplies(trained)
  const wrong = wrongRows(test, trained, confidences)
  return {
    ...{ kind: test.task.kind, step, rows, headline, before, after, baselines, calibration },
    sentence: sentenceOf({ headline, rows, before, after }),
    notes: [
      ...baselineNotes(headline, baselines),
      ...runNotes(run, rows),
      ...replyNotes(test, trained),
      ...cutOffNotes(test, rivals),
    ],
    labels: test.task.labels?.map(({ label }) => label) ?? [],
    ...classReport(test.task.kind, trained.rows),
    coverage: coverageCurve(mainRowScores(trained).map((score, index) => ({ score, confidence: confidences[index]! }))),
    wrong,
    wrong_rows: wrong.length,
  }
}
