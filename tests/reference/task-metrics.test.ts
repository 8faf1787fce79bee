/** Holds each score to the program that defines it. `make_task_metrics.py` recorded their results. */
import { readFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { classReport } from '../../src-main/metrics/task/report'
import { measure, taskScores } from '../../src-main/metrics/task/score'
import { answered } from '../support/answers'

const recorded = JSON.parse(readFileSync(new URL('../fixtures/reference/task-metrics.json', import.meta.url), 'utf8'))
const near = (value: number) => expect.closeTo(value, 12)

// `exact` and `token_f1` come from SQuAD's scorer, `rouge_l` from rouge-score, and `chrf` from sacrebleu.
describe.each([
  ['English', recorded.english],
  // rouge-score was given our rule for tokens here, since its own drops every letter outside ASCII.
  ['Chinese and other scripts', recorded.other],
])('on %s', (_name, { pairs, rows, scores }) => {
  test.each(['exact', 'token_f1', 'rouge_l', 'chrf'] as const)(
    '%s is as recorded, for each row and for all',
    (metric) => {
      const measured = measure([metric], answered(pairs))
      const beside = (values: readonly unknown[]) => values.map((value, row) => [pairs[row], value])
      expect(beside(measured[metric]!.values!)).toEqual(beside(rows[metric].map(near)))
      expect(taskScores(measured).metrics).toEqual({ [metric]: near(scores[metric]) })
    },
  )
})

describe("labels get scikit-learn's", () => {
  const { pairs, scores, classes, confusions, resample } = recorded.labels
  const rows = answered(pairs)

  test('accuracy and macro F1', () => {
    expect(taskScores(measure(['accuracy', 'macro_f1'], rows)).metrics).toEqual({
      accuracy: near(scores.accuracy),
      macro_f1: near(scores.macro_f1),
    })
  })

  test('macro F1 of a resample that lacks a class', () => {
    const { macro_f1 } = measure(['macro_f1'], rows)
    expect(macro_f1!.scoreOf(Uint32Array.from(resample.counts))).toEqual(near(resample.macro_f1))
  })

  test('scores by class, with a class never predicted and an empty reply', () => {
    const report = classReport('labels', rows)
    expect(report.classes).toHaveLength(classes.length)
    for (const { precision, recall, f1, ...counted } of classes)
      expect(report.classes).toContainEqual({
        ...counted,
        precision: near(precision),
        recall: near(recall),
        f1: near(f1),
      })
    expect(report.classes.slice(0, 3).map(({ name }) => name)).toEqual(['rare', '', 'stray'])
  })

  test('confusion matrix', () => {
    const found = classReport('labels', rows).confusions
    expect(new Set(found)).toEqual(new Set(confusions))
    expect(found).toEqual(found.toSorted((one, other) => other.rows - one.rows))
  })
})
