/**
 * Runs each benchmark job in Whetstone and then in its Python peer (TRL or neuraloperator), and prints the ratio of
 * their speeds. The job `learning` has no peer: it runs tests/learning, which checks that real runs reach set scores.
 * The job `labels` times `predict` against llama-server, and `step` and `memory` train random weights.
 * The jobs `taste` and `distill` have no peer either. They take hours, so they run only by name, and in parts.
 * docs/benchmarks.md describes the method.
 */
import { execFileSync, spawnSync } from 'node:child_process'
import { existsSync, mkdtempSync, rmSync } from 'node:fs'
import { cpus, tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { parseArgs } from 'node:util'
import { benchArguments } from './arguments.js'
import { commandIn, lastLine } from './command.js'
import { benchDistill } from './distill.js'
import { benchLabels } from './labels.js'
import { openParts } from './parts.js'
import { peerEnvironment, peerPython } from './peer-python.js'
import { benchPpo } from './ppo.js'
import { benchSigns } from './signs.js'
import { benchMemory, benchStep } from './steps.js'
import { benchTaste } from './taste.js'

const common = {
  model: 'HuggingFaceTB/SmolLM2-135M-Instruct',
  rank: 16,
  alpha: 16,
  learning_rate: 5e-4,
  schedule: 'constant',
  batch_size: 8,
  epochs: 1,
  max_length: 2048,
  metrics: [],
  quant: 'q4_0',
}
const jobs = {
  short: { method: 'sft' },
  granite: { method: 'sft', model: 'ibm-granite/granite-4.0-350m', rowsOf: 'short' },
  long: { method: 'sft', eval_data: null, eval_fraction: 0 },
  pairs: { method: 'dpo', beta: 0.1 },
  sums: {
    method: 'grpo',
    quant: 'q8_0',
    batch_size: 32,
    max_steps: 20,
    group_size: 8,
    temperature: 0.8,
    max_new_tokens: 24,
  },
  signs: { ownScript: benchSigns },
  arguments: { ownScript: benchArguments },
  ppo: { ownScript: benchPpo },
  flow: {
    method: 'forecast',
    width: 32,
    modes: 16,
    layers: 4,
    local_branch: false,
    batch_size: 8,
    max_steps: 300,
    learning_rate: 2e-3,
  },
}

const jobsInParts = { taste: benchTaste, distill: benchDistill }

const { values: options, positionals: names } = parseArgs({
  options: {
    kernels: { type: 'string', default: 'auto' },
    seed: { type: 'string', default: '0' },
    run: { type: 'string' },
    data: { type: 'string' },
    shape: { type: 'string' },
    layers: { type: 'string' },
    tokens: { type: 'string' },
    batch: { type: 'string' },
    'peer-steps': { type: 'string' },
    home: { type: 'string' },
    part: { type: 'string', multiple: true },
    set: { type: 'string', multiple: true, default: [] },
    model: { type: 'string', default: common.model },
    teacher: { type: 'string', default: 'HuggingFaceTB/SmolLM2-360M-Instruct' },
  },
  allowPositionals: true,
})

function fail(message) {
  console.error(message)
  process.exit(2)
}

function report(name, ours, theirs) {
  const score = ['rmse', 'reward', 'loss'].find((name) => name in (ours.after ?? {}))
  const row = ({ kernels, seconds, peak_mb, before, after }) => ({
    kernels,
    seconds: Number(seconds.toFixed(1)),
    'peak MB': Math.round(peak_mb),
    ...(score && {
      [`${score} before`]: Number(before[score].toFixed(3)),
      [`${score} after`]: Number(after[score].toFixed(3)),
    }),
  })
  console.table({ Whetstone: row(ours), [score === 'rmse' ? 'neuraloperator' : 'TRL and PEFT']: row(theirs) })
  const gap = score && ours.after[score] - theirs.after[score]
  const quality = score
    ? `, with a held-out ${score} ${Math.abs(gap).toFixed(3)} ${gap > 0 ? 'above' : 'below'} its own`
    : ''
  console.log(`${name}: ${(theirs.seconds / ours.seconds).toFixed(2)} times the peer's speed${quality}.`)
}

const known = ['learning', 'labels', 'step', 'memory', ...Object.keys(jobs)]
const named = [...known, ...Object.keys(jobsInParts)]
const unknown = names.find((name) => !named.includes(name))
if (unknown) fail(`There is no job "${unknown}". The jobs are: ${named.join(', ')}.`)
const chosen = names.length > 0 ? names : known
const shared = resolve(process.env.WHETSTONE_SHARED ?? resolve(import.meta.dirname, '../../../shared'))
const folder = join(shared, 'jobs')

if (chosen.includes('learning')) {
  const root = resolve(import.meta.dirname, '../..')
  const vitest = [join(root, 'node_modules/vitest/vitest.mjs'), 'run', '--project', 'learning']
  const env = { ...process.env, ...(existsSync(shared) && { WHETSTONE_SHARED: shared }) }
  if (spawnSync(process.execPath, vitest, { cwd: root, env, stdio: 'inherit' }).status !== 0) process.exitCode = 1
}
if (chosen.includes('labels')) {
  const { run, data = join(folder, 'intents_eval.csv') } = options
  const program = join(process.env.WHETSTONE_LLAMA_BIN ?? '', 'llama-server')
  if (run) await benchLabels({ run, data, program })
  else console.log('Skipped the job labels: name a run that gives labels with --run.')
}
for (const name of chosen.filter((name) => name in jobsInParts)) {
  if (!options.home) fail(`The job ${name} keeps its runs. Name a folder for them with --home.`)
  if (!existsSync(folder))
    fail("The jobs' data is not in the repository. Set WHETSTONE_SHARED to the folder that holds jobs/.")
  await jobsInParts[name](openParts(options), { ...options, folder })
}
const timed = chosen.filter((name) => name in jobs && existsSync(folder))
if (timed.length === 0 && chosen.some((name) => name in jobs)) {
  console.log("Skipped: the jobs' data is not in the repository. Set WHETSTONE_SHARED to the folder that holds jobs/.")
}
if (timed.length === 0 && !chosen.includes('step') && !chosen.includes('memory')) process.exit()

const python = timed.length > 0 || chosen.includes('step') ? peerPython() : undefined
const home = mkdtempSync(join(tmpdir(), 'whetstone-bench-'))
const whetstone = commandIn(home)
const peer = (script, job, env) =>
  lastLine(python, [join(import.meta.dirname, script), JSON.stringify(job)], { ...peerEnvironment, ...env })

/** Returns a job's recipe, the name of its peer's script, and that script's other inputs. */
function prepare(name) {
  const seed = Number(options.seed)
  if (jobs[name].method === 'forecast') {
    const data = join(home, `${name}.npy`)
    execFileSync(python, [join(folder, `${name}.py`), data])
    return { recipe: { ...jobs[name], data, seed }, script: 'peer_forecast.py' }
  }
  const { rowsOf = name, ...settings } = jobs[name]
  const [data, eval_data] = ['train', 'eval'].map((part) => join(folder, `${rowsOf}_${part}.jsonl`))
  const recipe = { ...common, data, eval_data, ...settings, seed }
  const repository = recipe.model
  const model = whetstone('model', 'add', repository, '--quant', recipe.quant)
  return { recipe: { ...recipe, model: model.id }, script: 'peer.py', repository, gguf: model.path }
}

try {
  const { threads } = whetstone('doctor')
  console.log(`${cpus()[0].model}, ${threads} threads. Run nothing else meanwhile.`)
  if (chosen.includes('step')) benchStep(whetstone, peer, options)
  if (chosen.includes('memory')) benchMemory(whetstone, options)
  for (const name of timed)
    jobs[name].ownScript?.(whetstone, peer, { ...options, folder, threads, peerSteps: options['peer-steps'] })
  for (const name of timed.filter((name) => !jobs[name].ownScript)) {
    const { script, ...job } = prepare(name)
    const fields = Object.entries({ ...job.recipe, device: 'cpu', kernels: options.kernels })
    const ours = whetstone('train', ...fields.flatMap(([key, value]) => ['--set', `${key}=${JSON.stringify(value)}`]))
    report(name, ours, peer(script, { ...job, threads }))
  }
} finally {
  rmSync(home, { recursive: true, force: true })
}
