/** Exports in a real llama-server, and the tool calls that it and Ollama parse from a model's replies. */
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { skippedSuites } from '../../scripts/slow-suites.js'
import { TokenFile } from '../../src-main/tokenization/token-file'
import { startLlamaServer } from '../support/llama-server'
import { startOllama } from '../support/ollama'
import { openRuns } from '../support/runs'
import { requests, user, withTemplate, onRequests } from '../support/serving'
import { chatMl, llama2, taggedCalls } from '../unit/datasets/templates'
import { folderIn } from './support'

const { app, train, filesOf } = await openRuns()

/** The tokens before the last reply of each row that a run was trained on. */
function trainedPrompts(run: string): number[][] {
  using file = TokenFile.open(filesOf(run).train)
  const examples = Array.from({ length: file.count }, (_, index) => file.read(index))
  return examples.map(({ tokens, trained }) => [...tokens.subarray(0, trained.lastIndexOf(0) + 1)])
}

test.for([
  ['no tools of its own', 'merged', chatMl],
  ['a tool_use template', 'merged', chatMl, taggedCalls],
  ['no system role', 'gguf-lora', llama2],
] as const)(
  'llama-server builds the trained tokens for a model with %s, as %s',
  async ([name, format, template, forTools], context) => {
    const programs = folderIn('WHETSTONE_LLAMA_BIN', context)
    const model = await withTemplate(join(app.folder, `${name}.gguf`), template, forTools)
    const { run } = await train({ model, ...onRequests(app.folder) })
    const { path, companions } = await app.call('exports.create', { run, format })
    const files =
      format === 'merged' ? ['-m', path] : ['-m', model, '--lora', path, '--chat-template-file', companions[0]!]
    await using server = await startLlamaServer(programs, '--jinja', ...files)

    const trained = trainedPrompts(run)
    for (const chat of requests) expect(trained).toContainEqual(await server.promptTokens(chat))
  },
)

test.for(Object.entries({ plain: chatMl, own: taggedCalls }))(
  "llama-server and Ollama return a trained model's %s calls as calls",
  async ([name, template], context) => {
    const programs = folderIn('WHETSTONE_LLAMA_BIN', context)
    const parameters = { type: 'object', properties: { id: { type: 'integer' } }, required: ['id'] }
    const tools = [{ type: 'function', function: { name: 'get', description: 'Gets.', parameters } }]
    const call = { name: 'get', arguments: { id: 7 } }
    const request = { messages: [user('Seven?')], tools }
    const data = join(app.folder, 'calls.jsonl')
    const reply = { role: 'assistant', content: '', tool_calls: [{ type: 'function', function: call }] }
    writeFileSync(data, JSON.stringify({ messages: [...request.messages, reply], tools }))
    const model = await withTemplate(join(app.folder, `${name}.gguf`), template)
    const settings = { tuning: 'full', rank: null, epochs: 120, batch_size: 1, eval_fraction: 0, sample_replies: 0 }
    const { run } = await train({ model, data, system: 'Fetch.', ...settings })
    const { length } = trainedPrompts(run)[0]!

    const { path } = await app.call('exports.create', { run, format: 'merged' })
    await using server = await startLlamaServer(programs, '--jinja', '-m', path)
    expect(await server.chat(request)).toMatchObject({
      choices: [{ message: { content: '', tool_calls: [{ function: { name: 'get', arguments: '{"id": 7}' } }] } }],
      usage: { prompt_tokens: length },
    })

    if (skippedSuites().includes('ollama')) return
    await using ollama = await startOllama(programs)
    const exported = await app.call('exports.create', { run, format: 'ollama' })
    expect(await ollama.chat(exported.ollama!.name, request)).toMatchObject({
      message: { content: '', tool_calls: [{ function: call }] },
      prompt_eval_count: length,
    })
  },
)
