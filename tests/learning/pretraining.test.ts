import { join } from 'node:path'
import { expect, test } from 'vitest'
import { TokenFile } from '../../src-main/tokenization/token-file'
import { sharedFolder } from '../real/support'
import { openRuns } from '../support/runs'

const VOCABULARY = 352
const { app, start, show, filesOf } = await openRuns()

function pairsIn(path: string): [before: number, token: number][] {
  using file = TokenFile.open(path)
  const windows = Array.from({ length: file.count }, (_, index) => [...file.read(index).tokens])
  return windows.flatMap((tokens) => tokens.slice(1).map((token, place) => [tokens[place]!, token]))
}

/** Smoothed by adding to each count, with whichever amount does best on the held-out tokens themselves. */
function bigramLoss(train: string, heldOut: string): number {
  const [counts, totals] = [new Float64Array(VOCABULARY ** 2), new Float64Array(VOCABULARY)]
  for (const [before, token] of pairsIn(train)) {
    counts[before * VOCABULARY + token]!++
    totals[before]!++
  }
  const pairs = pairsIn(heldOut)
  const lossWith = (added: number) =>
    pairs.reduce(
      (sum, [before, token]) =>
        sum - Math.log((counts[before * VOCABULARY + token]! + added) / (totals[before]! + added * VOCABULARY)),
      0,
    ) / pairs.length
  return Math.min(...[1, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001].map(lossWith))
}

test('a tiny model pretrained on Shakespeare beats a smoothed bigram model on the same tokens', async (context) => {
  const data = join(sharedFolder(context), 'data', 'text', 'tinyshakespeare.txt')
  const defaults = { rank: null, learning_rate: null, batch_size: null, threads: null, eval_fraction: null }
  const id = await start({ ...defaults, method: 'text', data, tuning: 'full', init: 'random', max_length: 128 })
  await new Promise((resolve) => app.subscribe((event) => event.run?.ended_at && resolve(null)))
  const run = await show(id)
  const { train, eval: heldOut } = filesOf(id)
  expect(run.after!.trained_tokens).toBe(pairsIn(heldOut).length)
  const bigram = bigramLoss(train, heldOut)
  console.log(
    `Held-out loss ${run.after!.loss.toFixed(3)} after ${run.seconds.toFixed(0)} s. The bigram's is ${bigram.toFixed(3)}.`,
  )
  expect(run.after!.loss).toBeLessThan(bigram)
})
