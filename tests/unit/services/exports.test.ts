import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { expect, test, vi } from 'vitest'
import { exportWarning } from '../../../src-main/contract/export'
import { templateSettingsOf } from '../../../src-main/contract/template-settings'
import { typeName } from '../../../src-main/formats/ggml-types'
import { readGguf, readTensor, writeGguf } from '../../../src-main/formats/gguf'
import { trainedPromptsOf } from '../../../src-main/services/exports/trained-prompts'
import { findRun } from '../../../src-main/store/runs'
import { ChatFormat } from '../../../src-main/tokenization/chat-format'
import { PLAIN_TEMPLATE } from '../../../src-main/tokenization/plain-template'
import { PLAIN_TOOLS } from '../../../src-main/tokenization/plain-tools'
import { openVocabulary } from '../../../src-main/tokenization/vocabulary'
import { chatMl, taggedCalls } from '../datasets/templates'
import { tools, user, withTemplate } from '../../support/serving'
import { tinyModel } from '../../support/models'
import { openRuns } from '../../support/runs'

const { app, train, filesOf } = await openRuns()
const { run } = await train({ model: await tinyModel('q4_0', 'gemma2'), epochs: 4, alpha: 8 })

test('a merged model keeps the gain, with 8 bits for each tensor that changed', async () => {
  const { path, check, warning, command } = await app.call('exports.create', { run, format: 'merged' })
  expect(check.task, 'a run with `metrics: []`').toBeUndefined()
  expect(check.base_loss - check.trained_loss).toBeGreaterThan(0.2)
  expect(Math.abs(check.exported_loss - check.trained_loss)).toBeLessThan(0.02)
  expect([warning, command]).toEqual([undefined, `llama-cli -m ${path}`])
  expect(typeName((await readGguf(path)).tensors.get('blk.1.ffn_down.weight')!.type)).toBe('Q8_0')
})

test('a PEFT folder scores as the run does, and replaces no file unasked and no folder with other files', async () => {
  const out = join(app.folder, 'tuned')
  writeFileSync(out, 'mine')
  await expect(app.call('exports.create', { run, format: 'peft', out })).rejects.toMatchObject({
    code: 'already_exists',
  })
  expect(readFileSync(out, 'utf8')).toBe('mine')

  const { check } = await app.call('exports.create', { run, format: 'peft', out, overwrite: true })
  expect(check.exported_loss).toBe(check.trained_loss)
  expect(readdirSync(out).sort()).toEqual([
    'README.md',
    'adapter_config.json',
    'adapter_model.safetensors',
    'chat_template.jinja',
  ])

  expect((await app.call('exports.create', { run, format: 'peft', out, overwrite: true })).path).toBe(out)
  writeFileSync(join(out, 'notes.txt'), 'mine')
  await expect(app.call('exports.create', { run, format: 'peft', out, overwrite: true })).rejects.toThrow('notes.txt')
})

test("a folder with the user's own Modelfile is not taken for an earlier export, and is left alone", async () => {
  const out = join(app.folder, 'own model')
  mkdirSync(out)
  for (const name of ['Modelfile', 'model.gguf']) writeFileSync(join(out, name), 'mine')
  await expect(app.call('exports.create', { run, format: 'peft', out, overwrite: true })).rejects.toThrow('in the way')
  expect(readFileSync(join(out, 'model.gguf'), 'utf8')).toBe('mine')
})

test('a model card is written beside the export, has no local path, and overwrites nothing unasked', async () => {
  const out = join(app.folder, 'carded', 'tuned.gguf')
  const { card, check } = await app.call('exports.create', { run, out })
  const text = readFileSync(card, 'utf8')
  expect(text).toContain('llama-cli -m tiny-gemma2-q4_0.gguf --lora tuned.gguf')
  expect(text).toContain(check.exported_loss.toFixed(4))
  expect(text).not.toContain(tmpdir())

  rmSync(out)
  writeFileSync(card, 'mine')
  await expect(app.call('exports.create', { run, out, overwrite: true })).rejects.toMatchObject({
    code: 'already_exists',
  })
  expect(readdirSync(dirname(out))).toEqual(['tuned.gguf.jinja', 'tuned.gguf.md'])
})

test("a base model's Ollama export has the template and stop token, and works without Ollama", async () => {
  vi.stubEnv('WHETSTONE_OLLAMA', join(app.folder, 'absent'))
  const gguf = await readGguf(await tinyModel())
  const kept = gguf.keys().filter((key) => key !== 'tokenizer.chat_template')
  const model = join(app.folder, 'base.gguf')
  const tensors = [...gguf.tensors.values()].map((tensor) => ({ ...tensor, data: () => readTensor(gguf, tensor.name) }))
  await writeGguf(model, Object.fromEntries(kept.map((key) => [key, gguf.value(key)!])), tensors)

  const { run } = await train({ model, tuning: 'full', rank: null })
  const { path, ollama, command, warning } = await app.call('exports.create', { run, format: 'ollama' })
  expect([ollama!.created, warning]).toEqual([false, undefined])
  expect(await app.call('exports.create', { run, format: 'ollama', install: false })).not.toHaveProperty('ollama')
  expect(command).toMatch(/^ollama create sums-run-\w+ -f .*Modelfile && ollama run/)
  expect((await readGguf(join(path, 'model.gguf'))).string('tokenizer.chat_template')).toBe(PLAIN_TEMPLATE)
  expect(readFileSync(join(path, 'Modelfile'), 'utf8')).toMatch(
    /^FROM \.\/model\.gguf\n[^]*stop "<\|im_end\|>"[^]*User: /,
  )
})

test("an adapter has its template beside it, which never replaces a file of the user's", async () => {
  const out = join(app.folder, 'beside.gguf')
  writeFileSync(`${out}.jinja`, 'mine')
  await expect(app.call('exports.create', { run, out, overwrite: true })).rejects.toThrow('in the way')
  expect([readFileSync(`${out}.jinja`, 'utf8'), existsSync(out)]).toEqual(['mine', false])

  rmSync(`${out}.jinja`)
  const { companions, command, check } = await app.call('exports.create', { run, out })
  expect([companions, check.prompts]).toEqual([[`${out}.jinja`], { checked: 2, matching: 2 }])
  expect(command).toContain(`--jinja --chat-template-file ${out}.jinja`)
})

test('a run stored without `tool_template` keeps the default template, and its merged file has no other', async () => {
  const model = await withTemplate(join(app.folder, 'two.gguf'), chatMl, taggedCalls)
  const data = join(app.folder, 'ping.jsonl')
  const messages = [user('Hi'), { role: 'assistant', content: 'Yes.' }]
  writeFileSync(data, JSON.stringify({ messages, tools: tools.slice(1) }))
  const { run } = await train({ model, data, eval_fraction: 0, sample_replies: 0, tool_template: false })
  app.context.db.prepare(`UPDATE runs SET recipe = json_remove(recipe, '$.tool_template') WHERE id = ?`).run(run)

  const { path, check } = await app.call('exports.create', { run, format: 'merged' })
  const gguf = await readGguf(path)
  expect(check.prompts).toEqual({ checked: 1, matching: 1 })
  expect(gguf.keys().filter((key) => key.includes('chat_template'))).toEqual(['tokenizer.chat_template'])
  expect(gguf.string('tokenizer.chat_template')).not.toContain('<call>')
})

test('a run stored without `thinking` keeps the values and the plain tools of its prompts', async () => {
  // As Qwen3-Coder's does, this template writes a boolean as text, and its calls are not JSON.
  const calls = `{% for name, value in call.function.arguments | items %}<parameter={{ name }}>\n{{ value }}\n</parameter>\n{% endfor %}`
  const template = `{{ true }}${taggedCalls.replace(/\{\{- '<call>.*\}\}/, `<function={{ call.function.name }}>\n${calls}</function>`)}`
  const model = await withTemplate(join(app.folder, 'coder.gguf'), template)
  const data = join(app.folder, 'coder.csv')
  writeFileSync(data, 'question,answer\nOne?,Yes.\n')
  const { run } = await train({ model, data, eval_fraction: 0, sample_replies: 0 })
  async function start() {
    using vocabulary = await openVocabulary(model, templateSettingsOf(findRun(app.context.db, run), {}))
    const text = new ChatFormat(vocabulary).promptText({ messages: [user('Hi')], tools })
    return [text.slice(0, 4), text.includes(PLAIN_TOOLS.instruction)]
  }
  expect(await start()).toEqual(['True', false])
  app.context.db.prepare(`UPDATE runs SET recipe = json_remove(recipe, '$.thinking') WHERE id = ?`).run(run)
  expect(await start()).toEqual(['true', true])
})

test("a run's date and its `thinking` hold in training, in scoring and in the export", async () => {
  const template = `{{ strftime_now('%Y') }}{{ ' aloud' if enable_thinking else '' }}${chatMl}`
  const model = await withTemplate(join(app.folder, 'dated.gguf'), template)
  const data = join(app.folder, 'dated.csv')
  writeFileSync(data, 'question,answer\nOne?,Yes.\n')
  const eval_data = join(app.folder, 'dated-test.csv')
  writeFileSync(eval_data, 'question,answer\nTwo?,No.\n')
  // The workers keep the real clock, as they would if they started on a later day.
  vi.useFakeTimers({ toFake: ['Date'], now: new Date(2001, 5, 5), shouldAdvanceTime: true })
  const training = train({ model, data, eval_data, max_steps: 1, sample_replies: 0, thinking: 'on' })
  const { run } = await training.finally(() => vi.useRealTimers())

  using vocabulary = await openVocabulary(model)
  const [{ tokens }] = JSON.parse(readFileSync(filesOf(run).trainedPrompts, 'utf8')).samples
  expect(vocabulary.detokenize(tokens, [])).toContain('2001 aloud')
  const { loss } = await app.call('scores.evaluate', { target: run, data: eval_data, metrics: [] })
  const { check } = await app.call('exports.create', { run })
  expect(loss).toBeCloseTo(check.trained_loss, 4)
  expect(check.prompts).toEqual({ checked: 1, matching: 1 })
})

test('a system prompt that all the rows share is the default, and the check warns if llama.cpp reads it otherwise', async () => {
  const data = join(app.folder, 'shared.csv')
  writeFileSync(data, 'system,question,answer\nEnd with <|im_end|>.,One?,Yes.\nEnd with <|im_end|>.,Two?,No.\n')
  const { check, warning } = await app.call('exports.create', {
    run: (await train({ data, eval_fraction: 0, sample_replies: 0 })).run,
  })
  expect(check.prompts).toMatchObject({ checked: 4, matching: 0 })
  expect(warning).toMatch(/4 of 4 sample prompts[^]*training had \["<",.* has \["<\|im_end\|>"/)
})

test("a later stage keeps its parent's tools, and a run with no record of its prompts keeps its system prompt", async () => {
  const data = join(app.folder, 'with-tools.jsonl')
  const row = (content: string) => ({
    messages: [{ role: 'system', content: 'Be brief.' }, user(content), { role: 'assistant', content: 'Yes.' }],
    tools: [{ type: 'function', function: { name: 'ping' } }],
  })
  writeFileSync(data, ['One?', 'Two?', 'Three?', 'Four?'].map((text) => JSON.stringify(row(text))).join('\n'))
  const parent = await train({ data, eval_fraction: 0.5, max_steps: 1, max_length: 512, sample_replies: 0 })
  const child = await train({ from: parent.run, max_steps: 1, sample_replies: 0 })
  expect((await trainedPromptsOf(app.context, child)).tools).toEqual(row('').tools)
  rmSync(filesOf(parent.run).trainedPrompts)
  expect((await trainedPromptsOf(app.context, parent)).system).toBe('Be brief.')
})

test.each([
  [2, 1, 1.25, '75%'],
  [2, 1, 2.5, 'only 0%'],
  [2, 1, 1.09, undefined],
  [2, 2.5, 2.6, undefined],
  [2, 2.5, 3, 'scores worse'],
])('base loss %d, trained %d and exported %d warn with %s', (base_loss, trained_loss, exported_loss, said) => {
  const warning = exportWarning({ base_loss, trained_loss, exported_loss, rows: 1, held_out: true })
  expect(warning).toEqual(said && expect.stringContaining(said))
})
