import { Random } from '../../src-main/formats/random'
import type { LanguageModel } from '../../src-main/models/language-model'
import type { Tuning } from '../../src-main/models/tuning'
import { Graph } from '../../src-main/tensor/graph'
import { Operations } from '../../src-main/tensor/operations'
import { pack } from '../../src-main/training/packing'

/** Distinct labels of one to four tokens out of `tokens` kinds, each followed by the token 2, which ends a reply. */
export function randomLabels(count: number, tokens: number, seed = 0): number[][] {
  const random = new Random(seed, 'labels')
  const below = (limit: number) => Math.floor(random.next() * limit)
  const labels = new Map<string, number[]>()
  while (labels.size < count) {
    const label = [...Array.from({ length: 1 + below(4) }, () => 10 + below(tokens)), 2]
    labels.set(label.join(), label)
  }
  return [...labels.values()]
}

/**
 * Every label's log-probability under a grammar of the labels, computed with no tree and no search. `logit` gives that
 * of `token` after the first `at` tokens of a label.
 */
export function exhaustive(labels: number[][], logit: (label: number, at: number, token: number) => number): number[] {
  return labels.map((own, label) =>
    own.reduce((sum, token, at) => {
      const alike = labels.filter((other) => own.slice(0, at).every((earlier, place) => other[place] === earlier))
      const allowed = [...new Set(alike.map((other) => other[at]!))]
      const total = allowed.reduce((total, rival) => total + Math.exp(logit(label, at, rival)), 0)
      return sum + logit(label, at, token) - Math.log(total)
    }, 0),
  )
}

/** `exhaustive` on a model's logits over its whole vocabulary, from the forward pass of training, with no cache. */
export async function scoreEveryLabel(model: LanguageModel, prompt: number[], labels: number[][], tuning?: Tuning) {
  const examples = labels.map((label) => {
    const tokens = Int32Array.from([...prompt, ...label])
    return { tokens, trained: new Uint8Array(tokens.length).fill(1, prompt.length) }
  })
  const { tree, places, spans } = pack(examples)
  using graph = new Graph(model.device)
  const logits = await graph.evaluate(await model.logits(new Operations(graph), tree, tuning))
  const { vocabulary } = model.spec
  return exhaustive(labels, (label, at, token) => logits[places[spans[label]!.start + at]! * vocabulary + token]!)
}
