import { expect, test } from 'vitest'
import { Random } from '../../../src-main/formats/random'
import {
  calibrate,
  confidenceAt,
  crossFittedConfidences,
  expectedCalibrationError,
  fitTemperature,
  type LabelOutcome,
  MAX_TEMPERATURE,
} from '../../../src-main/metrics/task/calibration'

/** Rows from a model whose logits are `temperature` times those of the true chances. */
function simulated(rows: number, temperature: number): LabelOutcome[] {
  const random = new Random(1, 'test')
  return Array.from({ length: rows }, () => {
    const logits = Array.from({ length: 5 }, () => 8 * random.next()).sort((one, other) => other - one)
    const chance = Math.exp(logits[0]!) / logits.reduce((sum, logit) => sum + Math.exp(logit), 0)
    return { log_probabilities: logits.map((logit) => logit * temperature), right: random.next() < chance }
  })
}

const alike = (rows: number, confidence: number, right: boolean): LabelOutcome[] =>
  Array.from({ length: rows }, () => ({ log_probabilities: [confidence, 1 - confidence].map(Math.log), right }))

test('a temperature softens or sharpens the confidence', () => {
  const logs = [0.9, 0.1].map(Math.log)
  expect([1, 2, 0.5].map((temperature) => confidenceAt(logs, temperature))).toEqual(
    [0.9, 3 / 4, 81 / 82].map((value) => expect.closeTo(value, 12)),
  )
  expect([confidenceAt([0], 3), confidenceAt([0, -Infinity], 3), confidenceAt([-900, 0], 0.1)]).toEqual([1, 1, 0])
})

test.each([0.5, 1, 3])('the fit finds a temperature of %f, and leaves little error', (truth) => {
  const { temperature, error } = calibrate(simulated(3000, truth))
  expect(temperature / truth).toBeCloseTo(1, 1)
  expect(error).toBeLessThan(0.03)
})

test('with few rows, or all of them right or wrong, the temperature stays sensible', () => {
  expect(fitTemperature([])).toBe(1)
  expect(fitTemperature([{ log_probabilities: [0], right: false }])).toBeCloseTo(1, 9)
  expect(fitTemperature(alike(2, 0.9, true))).toBeLessThan(1.5)
  // Twenty right rows are a reason for more confidence, and none for certainty.
  const { confidences } = calibrate(alike(20, 0.8, true))
  expect(confidences[0]).toBeGreaterThan(0.85)
  expect(confidences[0]).toBeLessThan(0.96)
  expect(fitTemperature(alike(500, 0.999, false))).toBe(MAX_TEMPERATURE)
  expect(fitTemperature(alike(5000, 0.55, true))).toBe(1 / MAX_TEMPERATURE)
})

test('one mislabelled row of extreme confidence hardly moves the fit', () => {
  const rows = simulated(1000, 1)
  const moved = fitTemperature([...rows, { log_probabilities: [0, -5000], right: false }])
  expect(moved).toBeCloseTo(fitTemperature(rows), 2)
})

test("a row's confidence comes from the temperature that the other rows fit", () => {
  const rows = simulated(30, 2)
  const expected = rows.map((row, index) =>
    confidenceAt(row.log_probabilities, fitTemperature(rows.toSpliced(index, 1))),
  )
  expect(crossFittedConfidences(rows)).toEqual(expected.map((value) => expect.closeTo(value, 9)))
})

test('the calibration error weighs each bin by its rows', () => {
  const rated = (confidence: number, ...outcomes: number[]) =>
    outcomes.map((each) => ({ confidence, right: each === 1 }))
  expect(expectedCalibrationError(rated(0.75, 1, 1, 1, 0))).toBe(0)
  // Too much confidence in one bin does not make up for too little in another.
  expect(expectedCalibrationError([...rated(1, 1, 1, 0), ...rated(0, 1)])).toBe(2 / 4)
})
