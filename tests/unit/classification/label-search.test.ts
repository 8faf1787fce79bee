import { expect, test } from 'vitest'
import { LabelSearch, MAX_DETOURS } from '../../../src-main/classification/label-search'
import { labelTree } from '../../../src-main/classification/label-tree'
import { Random } from '../../../src-main/formats/random'
import { exhaustive, randomLabels } from '../../support/labels'

type Logit = (before: number[], token: number) => number

/** Runs a search to its end. `choices` counts the times that it asked for logits. */
function search(labels: number[][], logit: Logit) {
  const search = new LabelSearch<number[]>(labelTree(labels), [])
  let choices = 0
  for (let next = search.next; next; next = search.next, choices++) {
    const before = [...next.after, ...next.node.tokens]
    search.advance(
      next.node.children.map(({ tokens }) => logit(before, tokens[0]!)),
      before,
    )
  }
  return { ...search.choice, choices }
}

const total = (logs: number[]) => logs.reduce((sum, log) => sum + Math.exp(log), 0)

test('tokens that leave no choice are joined, and a label may begin another', () => {
  const leaf = (label: number, ...tokens: number[]) => ({ tokens, label, children: [] })
  const [card, cardLost, refund] = [
    [9, 1, 2, 0],
    [9, 1, 2, 3, 4, 0],
    [9, 5, 0],
  ]
  expect(labelTree([card, cardLost, refund, card])).toEqual({
    ...leaf(0, 9),
    children: [{ ...leaf(0, 1, 2), children: [leaf(0, 0), leaf(1, 3, 4, 0)] }, leaf(2, 5, 0)],
  })
})

test('a near tie at the first token goes to the likelier label, where greedy decoding would be wrong', () => {
  const labels = [
    [1, 3, 0],
    [1, 4, 0],
    [2, 0],
  ]
  const shares: Record<number, number> = { 1: 0.55, 2: 0.45, 3: 0.6, 4: 0.4 }
  const { label, log_probabilities } = search(labels, (_, token) => Math.log(shares[token]!))
  expect(label).toBe(2)
  expect(log_probabilities.map(Math.exp)).toEqual([0.45, 0.33, 0.22].map((share) => expect.closeTo(share, 12)))
})

test('on random trees, the label and its probability are those of scoring every label', () => {
  for (let seed = 0; seed < 200; seed++) {
    const labels = randomLabels(2 + (seed % 12), 4, seed)
    const logit: Logit = (before, token) => 6 * new Random(seed, `${before.join()} ${token}`).next()
    const all = exhaustive(labels, (label, at, token) => logit(labels[label]!.slice(0, at), token))
    const { label, log_probabilities } = search(labels, logit)
    expect(label).toBe(all.indexOf(Math.max(...all)))
    expect(log_probabilities[0]).toBeCloseTo(all[label]!, 10)
    expect(total(log_probabilities)).toBeCloseTo(1, 10)
  }
})

test('a sure model needs only the choices on the way to its label, and a flat one a bounded number more', () => {
  const labels = Array.from({ length: 512 }, (_, index) => [...index.toString(8).padStart(3, '0')].map(Number))
  expect(search(labels, (_, token) => (token === 5 ? 9 : 0))).toMatchObject({ label: 0o555, choices: 3 })
  const flat = search(labels, () => 0)
  expect(flat.choices).toBe(3 + MAX_DETOURS)
  expect(Math.exp(flat.log_probabilities[0]!)).toBeCloseTo(1 / 512, 12)
  expect(total(flat.log_probabilities)).toBeCloseTo(1, 10)
})
