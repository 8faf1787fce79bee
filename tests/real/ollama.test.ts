/** Exports in a real Ollama. smol/quickstart.test.ts has it give a tuned reply. */
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { readGguf, readTensor, writeGguf } from '../../src-main/formats/gguf'
import { ChatFormat } from '../../src-main/tokenization/chat-format'
import { openVocabulary } from '../../src-main/tokenization/vocabulary'
import { tinyModel } from '../support/models'
import { startOllama } from '../support/ollama'
import { openRuns } from '../support/runs'
import { tools } from '../support/stockroom'
import { chatMl, llama2, mistral, taggedCalls } from '../unit/datasets/templates'
import { folderIn } from './support'

const { app, train } = await openRuns()

const user = (content: string) => ({ role: 'user' as const, content })
const calling = {
  role: 'assistant' as const,
  content: '',
  tool_calls: [{ function: { name: 'find_part', arguments: { count: 2, name: 'é "x"' } } }],
}
const system = 'Say """é""" {{ . }}\n\u{1f600}'

async function withTemplate(name: string, template: string): Promise<string> {
  const [gguf, path] = [await readGguf(await tinyModel()), join(app.folder, `${name}.gguf`)]
  const metadata = Object.fromEntries(gguf.keys().map((key) => [key, gguf.value(key)!]))
  metadata['tokenizer.chat_template'] = { type: 'string', value: template }
  metadata['llama.context_length'] = { type: 'u32', value: 2048 }
  await writeGguf(
    path,
    metadata,
    [...gguf.tensors.values()].map((tensor) => ({ ...tensor, data: () => readTensor(gguf, tensor.name) })),
  )
  return path
}

test.for(Object.entries({ chatMl, llama2, taggedCalls }))(
  'Ollama lays out a conversation as training did, in the style %s',
  async ([name, template], context) => {
    await using ollama = await startOllama(folderIn('WHETSTONE_LLAMA_BIN', context))
    const model = await withTemplate(name, template)
    const exported = await app.call('exports.create', { run: (await train({ model, system })).run, format: 'ollama' })
    expect([exported.ollama!.created, exported.warning]).toEqual([true, undefined])

    using vocabulary = await openVocabulary(model)
    const format = new ChatFormat(vocabulary)
    const chats = [
      { messages: [user('One')] },
      { messages: [user('One'), { role: 'assistant' as const, content: 'Two' }, user('Three')] },
      { messages: [user('One'), calling, { role: 'tool' as const, content: 'M1' }], tools },
    ]
    for (const chat of chats) {
      const { _debug_info } = await ollama.chat(exported.ollama!.name, { ...chat, _debug_render_only: true })
      const ours = format.promptText({ ...chat, messages: [{ role: 'system', content: system }, ...chat.messages] })
      expect(_debug_info.rendered_template).toBe(vocabulary.addsBos ? ours.replace(vocabulary.bos!.text, '') : ours)
    }
  },
)

test('Ollama parts the reasoning of a model that thinks from its reply, or leaves it out when asked', async (context) => {
  await using ollama = await startOllama(folderIn('WHETSTONE_LLAMA_BIN', context))
  const model = await withTemplate(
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
  const { run } = await train({ model: await withTemplate('mistral', mistral) })
  const first = await app.call('exports.create', { run, format: 'ollama' })
  expect(first.warning).toContain('longer conversations')
  expect((await app.call('exports.create', { run, format: 'ollama' })).ollama!.name).toBe(`${first.ollama!.name}-2`)
})
