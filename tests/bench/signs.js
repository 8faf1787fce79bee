/** The job `signs`: photos in a folder for each class, with default settings, beside TRL and PEFT. */
import { join } from 'node:path'

const REPOSITORY = 'HuggingFaceTB/SmolVLM-256M-Instruct'

/**
 * Our time is the whole command's, with its encoding and its scoring, and the peer's is its training loop alone. With
 * `peerSteps`, the peer takes only that many steps, and its time is scaled up to all of them.
 */
export function benchSigns(whetstone, peer, { folder, threads, kernels, seed, peerSteps }) {
  const [data, eval_data] = ['train', 'eval'].map((part) => join(folder, `signs_${part}`))
  const model = whetstone('model', 'add', REPOSITORY).id
  const fields = Object.entries({ model, data, eval_data, device: 'cpu', kernels, seed })
  const start = performance.now()
  const ours = whetstone('train', ...fields.flatMap(([key, value]) => ['--set', `${key}=${value}`]))
  const seconds = (performance.now() - start) / 1000
  const accuracy = (score) => score.metrics.accuracy.toFixed(2)
  console.log(`Held-out accuracy: ${accuracy(ours.before)} untuned, and ${accuracy(ours.after)} trained.`)
  console.log(`The command took ${seconds.toFixed(0)} s, of which ${ours.seconds.toFixed(0)} were the training loop.`)

  const { recipe } = whetstone('runs', 'show', ours.run)
  const steps = Math.min(ours.steps, Number(peerSteps ?? Infinity))
  const theirs = peer('peer_pictures.py', { repository: REPOSITORY, recipe, threads, steps })
  const scaled = (theirs.seconds * ours.steps) / steps
  const row = ({ kernels, peak_mb }, time) => ({ kernels, seconds: Math.round(time), 'peak MB': Math.round(peak_mb) })
  console.table({ Whetstone: row(ours, seconds), 'TRL and PEFT': row(theirs, scaled) })
  if (steps < ours.steps)
    console.log(`The peer took ${steps} of the ${ours.steps} steps, in ${theirs.seconds.toFixed(0)} s.`)
  console.log(`signs: ${(scaled / seconds).toFixed(2)} times the peer's speed.`)
}
