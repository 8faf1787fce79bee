/** The job `ppo`: a policy, its reference, a critic and a reward model on the arguments' prompts, beside TRL's PPO. */
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { pythonPathWithPpo } from './peer-python.js'

const REPOSITORY = 'HuggingFaceTB/SmolLM2-135M-Instruct'
const STEPS = 10

/**
 * Both sides use one reward model, which is trained only briefly, since this job measures speed and memory. Both times
 * are of the loop alone, with its sampling and its scoring. With `peerSteps`, the peer takes only that many steps, and
 * its time is scaled up to all of them.
 */
export function benchPpo(whetstone, peer, { folder, threads, kernels, seed, peerSteps }) {
  const model = whetstone('model', 'add', REPOSITORY)
  const data = join(folder, 'arguments_train.jsonl')
  const common = { model: model.id, data, eval_fraction: 0, max_steps: STEPS, device: 'cpu', kernels, seed }
  const train = (fields) =>
    whetstone(
      'train',
      ...Object.entries({ ...common, ...fields }).flatMap(([key, value]) => ['--set', `${key}=${value}`]),
    )
  const reward_model = train({ method: 'reward' }).run
  const ours = train({ method: 'ppo', reward_model })

  const { recipe, reward_scale } = whetstone('runs', 'show', ours.run)
  const steps = Math.min(ours.steps, Number(peerSteps ?? Infinity))
  const exports = mkdtempSync(join(tmpdir(), 'whetstone-bench-'))
  let theirs
  try {
    const adapter = whetstone('export', reward_model, '--out', join(exports, 'reward')).path
    const job = { repository: REPOSITORY, gguf: model.path, threads, reward_model: { adapter, ...reward_scale } }
    const changes = { max_steps: steps, eval_data: null }
    theirs = peer('peer.py', { ...job, recipe: { ...recipe, ...changes } }, { PYTHONPATH: pythonPathWithPpo() })
  } finally {
    rmSync(exports, { recursive: true, force: true })
  }

  const scaled = (theirs.seconds * ours.steps) / steps
  const row = ({ kernels, peak_mb }, time) => ({ kernels, seconds: Math.round(time), 'peak MB': Math.round(peak_mb) })
  console.table({ Whetstone: row(ours, ours.seconds), 'TRL and PEFT': row(theirs, scaled) })
  if (steps < ours.steps)
    console.log(`The peer took ${steps} of the ${ours.steps} steps, in ${theirs.seconds.toFixed(0)} s.`)
  console.log(`ppo: ${(scaled / ours.seconds).toFixed(2)} times the peer's speed.`)
}
