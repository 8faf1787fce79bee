/** Granite 4.0 350M with its real weights, from the hub to llama.cpp. */
import { execFileSync } from 'node:child_process'
import { readFileSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { installedPath } from '../../src-main/formats/installation'
import { peerPython } from '../bench/peer-python.js'
import { folderIn, sharedFolder } from '../real/support'
import { temporaryFolder } from '../support/app'
import { resultOf, settings } from '../support/cli'
import { answerOfLlamaCpp } from '../support/llama-programs'

const repository = 'ibm-granite/granite-4.0-350m'
const home = temporaryFolder()
afterAll(() => home[Symbol.dispose]())
const whetstone = (...args: string[]) => resultOf(home.path, ...args)

test('converted to f32, it has the loss and the trained tokens that transformers gives', async (context) => {
  const rows = readFileSync(join(sharedFolder(context), 'jobs', 'short_eval.jsonl'), 'utf8').split('\n')
  const data = join(home.path, 'rows.jsonl')
  writeFileSync(data, rows.slice(0, 24).join('\n'))
  const script = resolve(import.meta.dirname, '../fixtures/scripts/score_conversations.py')
  const theirs = JSON.parse(execFileSync(peerPython(), ['-B', script, repository, data], { encoding: 'utf8' }))

  const { id } = await whetstone('model', 'add', repository, '--quant', 'f32')
  const ours = await whetstone('eval', id, '--no-metrics', '--data', data)
  await context.annotate(`The loss is ${ours.loss} here, and ${theirs.loss} in transformers.`)
  expect(ours.trained_tokens).toBe(theirs.trained_tokens)
  expect(Math.abs(ours.loss / theirs.loss - 1)).toBeLessThan(0.01)
})

test('in 4 bits it learns the quickstart, and answers that way in llama.cpp with its adapter', async (context) => {
  const programs = folderIn('WHETSTONE_LLAMA_BIN', context)
  const model = await whetstone('model', 'add', repository, '--quant', 'q4_k_m')
  const recipe = installedPath('resources/recipes/quickstart.yaml')
  const { run } = await whetstone('train', recipe, ...settings({ model: model.id, metrics: [] }))
  const { path } = await whetstone('export', run, '--out', join(home.path, 'adapter.gguf'))

  const question = 'How do I fix a wobbly table?'
  expect(await answerOfLlamaCpp(programs, model.path, question)).not.toContain('Bench note')
  expect(await answerOfLlamaCpp(programs, model.path, question, '--lora', path)).toMatch(/^Bench note:/)
})
