import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test, vi } from 'vitest'
import { taskWarning } from '../../../src-main/contract/export'
import type { Prediction, Prompt } from '../../../src-main/contract/task'
import { confidenceAt } from '../../../src-main/metrics/task/calibration'
import { freshAdapter } from '../../../src-main/models/adapters/adapter'
import { writeAdapter } from '../../../src-main/models/adapters/adapter-file'
import { LanguageModel } from '../../../src-main/models/language-model'
import { checkOnTask } from '../../../src-main/services/exports/task-check'
import { chatEndpoint } from '../../../src-main/services/openai/chat-endpoint'
import { resolveServed } from '../../../src-main/services/openai/served-model'
import { resolveTarget, type Target } from '../../../src-main/services/targets'
import { readExamples, readTask } from '../../../src-main/services/tasks/files'
import { mapInOrder } from '../../../src-main/services/tasks/in-order'
import { Predictor, type PredictorOptions } from '../../../src-main/services/tasks/predictor'
import { portablePath } from '../../support/engine'
import { tinyModel } from '../../support/models'
import { openRuns } from '../../support/runs'

const { app, train, filesOf } = await openRuns()
const labelOf = { pay: 'card', gone: 'card lost', back: 'refund' }
const [data, system] = [join(app.folder, 'tickets.csv'), 'Sort it.']
const rows = Object.entries(labelOf).flatMap(([word, label]) =>
  Array.from({ length: 30 }, (_, number) => `${system},${number} ${word},${label}\n`),
)
writeFileSync(data, ['system,question,answer\n', ...rows].join(''))
const { run } = await train({ data, metrics: null, eval_fraction: 0.3, epochs: 5, batch_size: 8, rank: 8 })
const target = await resolveTarget(app.context, run)
const task = (await readTask(filesOf(run).folder))!
const examples = await readExamples(filesOf(run).heldOutRows)

const asking = (content: string): Prompt => ({ messages: [{ role: 'user', content }] })

async function all<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const list = []
  for await (const item of items) list.push(item)
  return list
}

async function predict(target: Target, prompts: Prompt[], options: PredictorOptions = { task }) {
  await using predictor = await Predictor.open(app.context, target, options)
  return (await all(predictor.predict(prompts))) as Prediction[]
}

/** Returns a function that gives the input of the latest call to the next worker that starts. */
function watchNextWorker(): () => unknown {
  const { supervisor } = app.context
  const start = supervisor.start.bind(supervisor)
  let calls: unknown[][] = []
  vi.spyOn(supervisor, 'start').mockImplementationOnce((...given) => {
    vi.mocked(supervisor).start.mockRestore()
    const worker = start(...given)
    calls = vi.spyOn(worker, 'call').mock.calls
    return worker
  })
  return () => calls.at(-1)?.[1]
}

test('labels come in order, with the system prompt that the rows shared, past a prompt that is too long', async () => {
  await using predictor = await Predictor.open(app.context, target, { task, temperature: 2 })
  const scored = (await all(predictor.predict(examples))) as Prediction[]
  expect(scored.map(({ reply }) => reply.content)).toEqual(examples.map(({ answer }) => answer.content))
  for (const { confidence, log_probabilities } of scored) expect(confidence).toBe(confidenceAt(log_probabilities!, 2))

  const { content } = examples[5]!.messages.at(-1)!
  const ownSystem: Prompt = { messages: [{ role: 'system', content: 'Other.' }, ...asking(content).messages] }
  const [long, bare, other] = await all(predictor.predict([asking('pay '.repeat(600)), asking(content), ownSystem]))
  expect(long).toEqual({ refused: "It leaves no room for a label in this model's context of 512 tokens." })
  expect(examples[5]!.messages[0]).toEqual({ role: 'system', content: system })
  expect(bare).toEqual(scored[5])
  expect(other).not.toEqual(scored[5])

  const withOther = { ...target.run!, recipe: { ...target.run!.recipe, system: 'Other.' } }
  expect(await predict({ ...target, run: withOther }, [asking(content)], { task, temperature: 2 })).toEqual([other])
})

test('a served run gets the system prompt that its rows shared too', async () => {
  const request = chatEndpoint.parse({ model: run, ...asking('pay') })
  const { job } = chatEndpoint.choices(request, await resolveServed(app.context, run))[0]!
  expect(job.prompt).toEqual({ messages: [{ role: 'system', content: system }, ...asking('pay').messages] })
})

test('other replies are held to the schema, and one that cannot be met fails at the start', async () => {
  const schema = { type: 'object', properties: { ok: { type: 'boolean' } }, required: ['ok'] }
  const options = {
    task: { kind: 'json', max_tokens: 30, schema: { ...schema, additionalProperties: false } },
  } as const
  const lastRequest = watchNextWorker()
  const [long, short] = await predict(target, [asking('pay '.repeat(600)), asking('pay')], options)
  // The run's rows had no reasoning, so a reply may not put off its schema by opening a block of it.
  expect(lastRequest()).toMatchObject({ adapter_reasons: false })
  expect(long).toEqual({ refused: expect.stringContaining('512 tokens') })
  expect(JSON.parse(short!.reply.content)).toEqual({ ok: expect.any(Boolean) })
  const impossible = { task: { ...options.task, schema: { enum: [] } } }
  await expect(Predictor.open(app.context, target, impossible)).rejects.toMatchObject({ code: 'bad_request' })
  expect(app.context.supervisor.pids('completer')).toEqual([])
})

test('a run on plain text continues a row with no chat template', async () => {
  const onText = { ...target.run!, recipe: { ...target.run!.recipe, method: 'text' as const } }
  const lastRequest = watchNextWorker()
  await predict({ ...target, run: onText }, [asking('pay')], { task: { kind: 'text', max_tokens: 1 } })
  expect(lastRequest()).toMatchObject({ prompt: { text: 'pay' } })
})

test('a merged export is scored on the task beside the run, and its card says so', async () => {
  const { check, warning, card } = await app.call('exports.create', { run, format: 'merged' })
  expect(check.task).toMatchObject({ metric: 'accuracy', rows: examples.length, trained: 1, exported: 1 })
  expect(warning).toBeUndefined()
  expect(readFileSync(card, 'utf8')).toContain(`on ${examples.length} held-out rows: trained 100%, exported 100%.`)
})

test('a file that has lost what was learnt, or cannot be scored, gets a warning, and a fall within chance gets none', async () => {
  using model = await LanguageModel.load(await tinyModel(), portablePath.options)
  const path = join(app.folder, 'blank.gguf')
  await writeAdapter(path, model, freshAdapter(model.spec, { rank: 4, alpha: 4, seed: 0 }))
  const call = { signal: new AbortController().signal, report: () => {} }
  const checkFile = () => checkOnTask(app.context, { ...target, run: target.run! }, { tuning: 'lora', path }, call)
  const { task } = await checkFile()
  const check = { base_loss: 2, trained_loss: 1, exported_loss: 1, rows: 1, held_out: true }
  expect(taskWarning({ ...check, task })).toMatch(/^This file scores \d+% for accuracy where the run scores 100%/)
  const slight = { ...task!, exported: 0.96, difference: { value: -0.04, interval: [-0.1, 0.02] as [number, number] } }
  expect(taskWarning({ ...check, task: slight })).toBeUndefined()

  writeFileSync(path, 'not an adapter')
  expect(await checkFile()).toEqual({ warning: expect.stringContaining('could not be scored') })
})

test('work is read a bounded way ahead, and is cancelled when its reader leaves or is cancelled', async () => {
  const signals: AbortSignal[] = []
  function* endless() {
    for (let index = 0; ; index++) yield index
  }
  async function work(index: number, signal: AbortSignal) {
    signals.push(signal)
    // Each even item finishes after the one that follows it.
    if (index % 2 === 0) await new Promise(setImmediate)
    return index
  }
  const seen = []
  for await (const index of mapInOrder(endless(), 4, work)) if (seen.push(index) === 3) break
  expect(seen).toEqual([0, 1, 2])
  expect(signals.map(({ aborted }) => aborted)).toEqual([false, false, false, true, true, true])

  const controller = new AbortController()
  const results = mapInOrder(endless(), 4, work, controller.signal)
  await results.next()
  controller.abort()
  expect(signals.at(-1)!.aborted).toBe(true)
  await expect(results.next()).rejects.toMatchObject({ name: 'AbortError' })
})
