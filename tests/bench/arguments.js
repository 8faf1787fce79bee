/** The job `arguments`: a reward model on people's judgements, with default settings, beside TRL's RewardTrainer. */
import { join } from 'node:path'

const REPOSITORY = 'HuggingFaceTB/SmolLM2-135M-Instruct'

/**
 * Both times are of the training loop alone. With `peerSteps`, the peer takes only that many steps, its time is scaled
 * up to all of them, and it is not scored.
 */
export function benchArguments(whetstone, peer, { folder, threads, kernels, seed, peerSteps }) {
  const [data, eval_data] = ['train', 'eval'].map((part) => join(folder, `arguments_${part}.jsonl`))
  const model = whetstone('model', 'add', REPOSITORY)
  // Scoring only at the start and at the end saves minutes, and changes neither the weights nor the loop's time.
  const fields = { model: model.id, method: 'reward', data, eval_data, eval_every: 1000, device: 'cpu', kernels, seed }
  const ours = whetstone('train', ...Object.entries(fields).flatMap(([key, value]) => ['--set', `${key}=${value}`]))

  const { recipe } = whetstone('runs', 'show', ours.run)
  const steps = Math.min(ours.steps, Number(peerSteps ?? Infinity))
  const isWhole = steps === ours.steps
  const theirs = peer('peer.py', {
    ...{ repository: REPOSITORY, gguf: model.path, threads },
    recipe: { ...recipe, max_steps: steps, eval_data: isWhole ? eval_data : null },
  })
  const scaled = (theirs.seconds * ours.steps) / steps
  const accuracies = (metrics) => ({
    accuracy: Number(metrics.accuracy.toFixed(3)),
    'at similar lengths': Number(metrics.similar_length_accuracy.toFixed(3)),
  })
  const costs = ({ kernels, peak_mb }, time) => ({ kernels, seconds: Math.round(time), 'peak MB': Math.round(peak_mb) })
  console.table({
    Whetstone: { ...costs(ours, ours.seconds), ...accuracies(ours.after.metrics) },
    'TRL and PEFT': { ...costs(theirs, scaled), ...(isWhole && accuracies(theirs.after)) },
    'The longer reply wins': accuracies(ours.baselines[0].metrics),
  })
  if (!isWhole) console.log(`The peer took ${steps} of the ${ours.steps} steps, in ${theirs.seconds.toFixed(0)} s.`)
  console.log(`arguments: ${(scaled / ours.seconds).toFixed(2)} times the peer's speed.`)
}
