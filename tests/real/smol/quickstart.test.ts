/** SmolLM2-135M-Instruct through the command line, in the home where setup.ts has run the quickstart. */
import { join } from 'node:path'
import { expect, inject, test } from 'vitest'
import { installedPath } from '../../../src-main/formats/installation'
import { resultOf, settings } from '../../support/cli'
import { answerOfLlamaCpp, llamaCpp } from '../../support/llama-programs'
import { startOllama } from '../../support/ollama'
import { folderIn, partOfSuite, sharedFolder } from '../support'

const repository = 'HuggingFaceTB/SmolLM2-135M-Instruct'
const quickstart = installedPath('resources/recipes/quickstart.yaml')
const question = 'How do I fix a wobbly table?'

const { folder, trained, models, f32 } = inject('smol')
const whetstone = (...args: string[]) => resultOf(join(folder, 'home'), ...args)

test('the quickstart downloads the model, and teaches it the style of the sample', async () => {
  expect(trained).toMatchObject({ status: 'finished', data: { dropped: 0 } })
  expect(trained.after.loss).toBeLessThan(trained.before.loss - 0.5)
  expect(trained.peak_mb).toBeLessThan(1024)
  expect(models).toMatchObject([{ source: repository, quant: 'q4_k_m' }])

  const ask = ['--prompt', question, '--temperature', '0', '--max-tokens', '80']
  expect(await whetstone('chat', trained.run, ...ask)).toEqual({
    text: expect.stringMatching(/^Bench note:/),
    stopped: true,
  })
  expect((await whetstone('chat', repository, ...ask)).text).not.toContain('Bench note')
})

test('llama.cpp loads our converted model and our adapter, and the adapter changes its answer', async (context) => {
  const programs = folderIn('WHETSTONE_LLAMA_BIN', context)
  const model = await whetstone('model', 'add', repository)
  const { path, check } = await whetstone('export', trained.run, '--out', join(folder, 'adapter.gguf'))
  expect(check.exported_loss).toBeCloseTo(trained.after.loss, 2)

  const plain = await answerOfLlamaCpp(programs, model.path, question)
  expect(plain).toMatch(/table/i)
  expect(plain).not.toContain('Bench note')
  expect(await answerOfLlamaCpp(programs, model.path, question, '--lora', path)).toMatch(/^Bench note:/)
})

test('Ollama serves the export, gives the tuned reply, and stops by itself', async (context) => {
  partOfSuite('ollama', context)
  await using ollama = await startOllama(folderIn('WHETSTONE_LLAMA_BIN', context))
  const exported = await whetstone('export', trained.run, '--format', 'ollama')
  expect(Math.abs(exported.check.exported_loss - trained.after.loss)).toBeLessThan(0.02)
  const { message, done_reason } = await ollama.chat(exported.ollama.name, {
    messages: [{ role: 'user', content: question }],
  })
  expect([message.content, done_reason]).toEqual([expect.stringMatching(/^Bench note: .+ Stay sharp\.$/), 'stop'])
})

test('at f32, eval gives the loss and the count of trained tokens that PyTorch does', async (context) => {
  const data = join(sharedFolder(context), 'jobs', 'short_eval.jsonl')
  const score = await whetstone('eval', f32.id, '--no-metrics', '--data', data)
  expect(score.trained_tokens).toBe(1386)
  expect(Math.abs(score.loss - 1.127)).toBeLessThanOrEqual(0.01)
})

test.for(['Q4_0', 'Q4_K_M'])('a %s file made by llama-quantize trains', async (type, context) => {
  const programs = folderIn('WHETSTONE_LLAMA_BIN', context)
  const model = join(folder, `${type}.gguf`)
  await llamaCpp(programs, 'llama-quantize', f32.path, model, type)
  expect(await whetstone('model', 'add', model)).toMatchObject({ path: model, quant: type.toLowerCase() })

  const run = await whetstone(
    'train',
    quickstart,
    ...settings({ model, max_steps: 4, metrics: [], schedule: 'constant' }),
  )
  expect(run).toMatchObject({ status: 'finished', steps: 4 })
  expect(Math.abs(run.before.loss - trained.before.loss)).toBeLessThan(0.3)
  expect(run.after.loss).toBeLessThan(run.before.loss - 0.05)
})
