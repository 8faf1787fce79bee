/**
 * The job `labels`: times `predict` against llama-server on a run that gives labels, with the same GGUF and adapter.
 * It also compares their labels with those of `eval`, and measures `predict`'s memory at ten times the rows.
 */
import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:net'
import { cpus, tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'

const execute = promisify(execFile)
const cli = resolve(import.meta.dirname, '../../out/main/cli.js')
/** Each of llama-server's settings is tried on this many rows, and then the fastest is timed on all of them. */
const TRIAL_ROWS = 128
const SLOTS = [4, 16, 64]
/** These are tried in turn with the best number of slots, and each is kept if it helps. */
const VARIANTS = [
  { grammar: true },
  { unified: false },
  // A build with BLAS dequantizes the weights for any batch of 32 tokens or more, which can be the slower way.
  { ubatch: 31 },
]

const readLines = (path) =>
  readFileSync(path, 'utf8')
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line))
const share = (ours, theirs) => `${ours.filter((label, row) => label === theirs[row]).length} of ${ours.length}`

/** Starts a command. The promise of its result has the process as `child`. */
function whetstone(...args) {
  const running = execute(process.execPath, [cli, ...args, '--json'], { maxBuffer: Infinity })
  const result = running.then(({ stdout }) => JSON.parse(stdout.trimEnd().split('\n').at(-1)))
  return Object.assign(result, { child: running.child })
}

async function timed(work) {
  const start = performance.now()
  const result = await work()
  return { result, seconds: (performance.now() - start) / 1000 }
}

/** The peak, in MB, of the summed resident memory of a command and its workers. Sampling slows them, so it is not timed. */
async function peakMemory(command) {
  const { child } = command
  let peak = 0
  async function sample() {
    for (; child.exitCode === null && child.signalCode === null; await sleep(250)) {
      const { stdout } = await execute('ps', ['-A', '-o', 'pid=,ppid=,rss='])
      const processes = stdout.split('\n').map((line) => line.trim().split(/\s+/).map(Number))
      const own = processes.filter(([pid, parent]) => pid === child.pid || parent === child.pid)
      peak = Math.max(
        peak,
        own.reduce((total, [, , kibibytes]) => total + kibibytes / 1024, 0),
      )
    }
  }
  await Promise.all([command, sample()])
  return Math.round(peak)
}

async function freePort() {
  const probe = createServer().listen(0, '127.0.0.1')
  await once(probe, 'listening')
  const { port } = probe.address()
  await once(probe.close(), 'close')
  return port
}

/** Times a private llama-server on `prompts`. The time leaves out loading, and one request that warms it up. */
async function askLlamaServer(job, { slots, grammar, ubatch = 512, unified = true }, prompts) {
  const port = await freePort()
  const flags = {
    ...job.files,
    ...{ '--host': '127.0.0.1', '--port': port, '--threads': job.threads, '--n-gpu-layers': 0 },
    ...{ '--parallel': slots, '--ctx-size': slots * job.context, '--ubatch-size': ubatch },
  }
  const words = [...Object.entries(flags).flat().map(String), '--jinja', unified ? '--kv-unified' : '--no-kv-unified']
  const server = spawn(job.program, words, { stdio: ['ignore', 'ignore', 'pipe'] })
  let log = ''
  server.stderr.setEncoding('utf8').on('data', (text) => (log += text))
  await once(server, 'spawn')
  const exited = once(server, 'exit')

  async function ask(content) {
    const body = JSON.stringify({
      messages: [...(job.system ? [{ role: 'system', content: job.system }] : []), { role: 'user', content }],
      ...{ temperature: 0, top_k: 1, max_tokens: job.task.max_tokens, cache_prompt: true },
      ...(grammar && { grammar: `root ::= ${job.task.labels.map(({ label }) => JSON.stringify(label)).join(' | ')}` }),
    })
    const reply = await (await fetch(`http://127.0.0.1:${port}/v1/chat/completions`, { method: 'POST', body })).json()
    if (reply.error) throw new Error(`llama-server failed: ${reply.error.message}`)
    return reply.choices[0].message.content.trim()
  }

  try {
    while (!(await fetch(`http://127.0.0.1:${port}/health`).catch(() => null))?.ok) {
      if (server.exitCode !== null || server.signalCode)
        throw new Error(`llama-server ${words.join(' ')} did not start:\n${log.slice(-1000)}`)
      await sleep(100)
    }
    // Such a build is many times slower than a user's would be, so beating it would show nothing.
    if (/system_info: (?!.*\b(AVX2|NEON) = 1)/.test(log))
      throw new Error(`${job.program} was built without AVX2 or NEON. Build llama.cpp for this machine.`)
    await ask('Hello')
    const [labels, queue] = [[], prompts.entries()]
    // With two clients for each slot, a slot that becomes free always has a request waiting.
    const clients = () =>
      Array.from({ length: 2 * slots }, async () => {
        for (const [row, prompt] of queue) labels[row] = await ask(prompt)
      })
    const { seconds } = await timed(() => Promise.all(clients()))
    return { labels, seconds }
  } finally {
    server.kill('SIGKILL')
    await exited
  }
}

async function fastestSettings(job, prompts) {
  let best = { seconds: Infinity }
  async function attempt(settings) {
    const { seconds } = await askLlamaServer(job, settings, prompts)
    console.log(`llama-server with ${JSON.stringify(settings)}: ${(prompts.length / seconds).toFixed(1)} rows a second`)
    if (seconds < best.seconds) best = { settings, seconds }
  }
  for (const slots of SLOTS) await attempt({ slots })
  for (const variant of VARIANTS) await attempt({ ...best.settings, ...variant })
  return best.settings
}

async function describeJob(run, program) {
  const { home, threads } = await whetstone('doctor')
  const { model_id, recipe, checkpoint } = await whetstone('runs', 'show', run)
  const folder = join(home, 'runs', run)
  const task = JSON.parse(readFileSync(join(folder, 'task.json'), 'utf8'))
  if (task.kind !== 'labels' || recipe.tuning !== 'lora') throw new Error(`${run} is not an adapter that gives labels.`)
  const model = (await whetstone('model', 'list')).models.find(({ id }) => id === model_id)
  const files = { '--model': model.path, '--lora': join(folder, 'checkpoints', `step-${checkpoint}`, 'adapter.gguf') }
  const { system } = JSON.parse(readFileSync(join(folder, 'trained-prompts.json'), 'utf8'))
  return { program, threads, task, files, system: recipe.system ?? system }
}

/** `data` is a file of labelled rows, and `program` is llama-server. */
export async function benchLabels({ run, data, program }) {
  const job = await describeJob(run, program)
  console.log(`${cpus()[0].model}, ${job.threads} threads. Run nothing else meanwhile.`)
  const folder = mkdtempSync(join(tmpdir(), 'whetstone-bench-'))
  try {
    const [scoredFile, predictedFile] = [join(folder, 'scored.jsonl'), join(folder, 'predicted.jsonl')]
    const predict = (file) => whetstone('predict', run, '--data', file, '--out', predictedFile, '--overwrite')
    await whetstone('eval', run, '--data', data, '--out', scoredFile)
    const scored = readLines(scoredFile)
    const column = (name) => scored.map((row) => row[name])
    const prompts = column('prompt')
    // Three characters for a token is generous, and a short context keeps llama-server's cache small.
    const longest = Math.max(...prompts.map(({ length }) => length)) + (job.system?.length ?? 0)
    job.context = 256 * Math.ceil((longest / 3 + 64 + job.task.max_tokens) / 256)

    const ours = await timed(() => predict(data))
    ours.labels = readLines(predictedFile).map(({ prediction }) => prediction)
    const settings = await fastestSettings(job, prompts.slice(0, TRIAL_ROWS))
    const theirs = await askLlamaServer(job, settings, prompts)

    const row = ({ labels, seconds }) => ({
      seconds: Number(seconds.toFixed(1)),
      'rows a second': Number((labels.length / seconds).toFixed(1)),
      'right labels': share(labels, column('answer')),
      'the same as eval': share(labels, column('reply')),
    })
    console.table({ 'predict, with its start-up': row(ours), 'llama-server, once loaded': row(theirs) })
    const ratio = (theirs.seconds / ours.seconds).toFixed(2)
    console.log(`labels: ${ratio} times the speed of llama-server with ${JSON.stringify(settings)}.`)
    if (ours.labels.some((label, index) => label !== scored[index]?.reply)) process.exitCode = 1

    for (const copies of [1, 10]) {
      const file = join(folder, `${copies}.jsonl`)
      writeFileSync(
        file,
        prompts
          .map((prompt) => `${JSON.stringify({ prompt })}\n`)
          .join('')
          .repeat(copies),
      )
      console.log(`predict on ${copies * prompts.length} rows: a peak of ${await peakMemory(predict(file))} MB.`)
    }
  } finally {
    rmSync(folder, { recursive: true, force: true })
  }
}
