/** Exports in a real Ollama. smol/quickstart.test.ts has it give a tuned reply. */
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { ChatFormat } from '../../src-main/tokenization/chat-format'
import { openVocabulary } from '../../src-main/tokenization/vocabulary'
import { tinyModel } from '../support/models'
import { startOllama } from '../support/ollama'
import { openRuns } from '../support/runs'
import { asTrained, requests, user, withTemplate, onRequests } from '../support/serving'
import { tools as stockroom } from '../support/stockroom'
import { chatMl, llama2, mistral, taggedCalls } from '../unit/datasets/templates'
import { folderIn } from './support'

const { app, train } = await openRuns()

const modelWith = (name: string, template: string, forTools?: string) =>
  withTemplate(join(app.folder, `${name}.gguf`), template, forTools)

const styles: Record<string, [string, string?]> = {
  chatMl: [chatMl],
  llama2: [llama2],
  taggedCalls: [taggedCalls],
  quotedResults: [
    taggedCalls.replace(
      '+ message.content',
      "+ (message.content | tojson if message.role == 'tool' else message.content)",
    ),
  ],
  toolUse: [chatMl, taggedCalls],
}

test.for(Object.entries(styles))(
  'Ollama lays out a conversation as training did, in the style %s',
  async ([name, templates], context) => {
    await using ollama = await startOllama(folderIn('WHETSTONE_LLAMA_BIN', context))
    const model = await modelWith(name, ...templates)
    const { run } = await train({ model, ...onRequests(app.folder) })
    const exported = await app.call('exports.create', { run, format: 'ollama' })
    expect([exported.ollama!.created, exported.warning]).toEqual([true, undefined])

    using vocabulary = await openVocabulary(model)
    const format = new ChatFormat(vocabulary)
    // Tools that were not seen in training are written by a general template.
    for (const chat of [...requests, { messages: [user('One')], tools: stockroom }]) {
      const { _debug_info } = await ollama.chat(exported.ollama!.name, { ...chat, _debug_render_only: true })
      const ours = format.promptText(asTrained(chat))
      expect(_debug_info.rendered_template).toBe(vocabulary.addsBos ? ours.replace(vocabulary.bos!.text, '') : ours)
    }
  },
)

test('Ollama parts the reasoning of a model that thinks from its reply, or leaves it out when asked', async (context) => {
  await using ollama = await startOllama(folderIn('WHETSTONE_LLAMA_BIN', context))
  const model = await modelWith(
    'thinking',
    chatMl.replace(
      'message.content',
      "('<think>\\n\\n</think>\\n\\n' if loop.last and message.role == 'assistant' else '') + message.content",
    ),
  )
  const { run } = await train({ model, epochs: 40, rank: 16 })
  const { name } = (await app.call('exports.create', { run, format: 'ollama' })).ollama!
  for (const think of [undefined, true, false])
    expect((await ollama.chat(name, { messages: [user('What is 3 and 1?')], think })).message.content).toMatch(
      /^It is /,
    )
})

test('a template that cannot be carried over is warned of, and a name in use is left alone', async (context) => {
  await using _ollama = await startOllama(folderIn('WHETSTONE_LLAMA_BIN', context))
  const { run } = await train({ model: await modelWith('mistral', mistral) })
  const first = await app.call('exports.create', { run, format: 'ollama' })
  expect(first.warning).toContain('longer conversations')
  expect((await app.call('exports.create', { run, format: 'ollama' })).ollama!.name).toBe(`${first.ollama!.name}-2`)
})

test("Ollama lays out Gemma 4's prompts itself, and is still given the run's system prompt", async (context) => {
  await using ollama = await startOllama(folderIn('WHETSTONE_LLAMA_BIN', context))
  const system = 'Say "one"\nor two.'
  const { run } = await train({ model: await tinyModel('f32', 'gemma4'), system, max_steps: 1, sample_replies: 0 })
  const exported = await app.call('exports.create', { run, format: 'ollama' })
  expect(exported.warning).toContain('"think": false')
  const request = { messages: [user('One')], think: false, _debug_render_only: true }
  const { _debug_info } = await ollama.chat(exported.ollama!.name, request)
  expect(_debug_info.rendered_template).toContain(`<|turn>system\n${system}<turn|>`)
})
