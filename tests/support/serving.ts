/** Awkward system prompts, tools and conversations, which an export must carry to another program unchanged. */
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import type { ChatRow, Message } from '../../src-main/contract/dataset'
import { readGguf, readTensor, writeGguf } from '../../src-main/formats/gguf'
import { tinyModel } from './models'

/** Text that would be code in a Jinja template, a Go template or a Modelfile. */
export const system = `Say """é""" {{ . }} {% generation %}{# it's #} \\n <think> -%}\r\n  {%- \u{1f600} [ARGS]`

export const tools = [
  {
    type: 'function',
    function: {
      name: 'order',
      description: 'Orders "parts" <now>.',
      parameters: {
        type: 'object',
        properties: {
          part: { type: 'string', title: 'Part', description: 'Its name' },
          items: { type: 'array', items: { type: 'string' } },
          count: { minimum: 0.5, type: 'number', default: null },
          extra: {},
        },
        required: ['part'],
      },
    },
  },
  // llama-server adds the missing description, and drops `strict`.
  { type: 'function', function: { name: 'ping', strict: true, parameters: { type: 'object', properties: {} } } },
]

export const user = (content: string): Message => ({ role: 'user', content })
const given = { part: 'é <a> & "x"', items: ['a', 'b'], count: 2, extra: { a: [true, null] } }
export const calling: Message = {
  role: 'assistant',
  content: '',
  tool_calls: [{ id: 'call00001', type: 'function', function: { name: 'order', arguments: given } }],
}

/** Requests with no system prompt, except for the last. */
export const requests: ChatRow[] = [
  { messages: [user('One')] },
  { messages: [user('One'), { role: 'assistant', content: 'Two' }, user('Three')] },
  { messages: [user('One')], tools },
  { messages: [user('One'), calling, { role: 'tool', content: '{"code": "M1"}' }], tools },
  { messages: [{ role: 'system', content: 'Another.' }, user('One')], tools },
]

/** A request as it was trained, with the run's system prompt if it has none. */
export const asTrained = (chat: ChatRow): ChatRow =>
  chat.messages[0]!.role === 'system'
    ? chat
    : { ...chat, messages: [{ role: 'system', content: system }, ...chat.messages] }

/** Writes each of `requests` with a reply, and returns the recipe keys for one step of training on them. */
export function onRequests(folder: string) {
  const rows = requests.map((chat) => ({
    ...chat,
    messages: [...chat.messages, { role: 'assistant', content: 'Yes.' }],
  }))
  const data = join(folder, 'requests.jsonl')
  writeFileSync(data, rows.map((row) => JSON.stringify(row)).join('\n'))
  return { data, system, eval_fraction: 0, max_length: 2048, max_steps: 1, batch_size: 1, sample_replies: 0 }
}

/** Writes the tiny model to `path`, with a longer context, a chat template and any `tool_use` template. */
export async function withTemplate(path: string, template: string, forTools?: string): Promise<string> {
  const gguf = await readGguf(await tinyModel())
  const metadata = Object.fromEntries(gguf.keys().map((key) => [key, gguf.value(key)!]))
  metadata['tokenizer.chat_template'] = { type: 'string', value: template }
  if (forTools) metadata['tokenizer.chat_template.tool_use'] = { type: 'string', value: forTools }
  metadata['llama.context_length'] = { type: 'u32', value: 2048 }
  const tensors = [...gguf.tensors.values()].map((tensor) => ({ ...tensor, data: () => readTensor(gguf, tensor.name) }))
  await writeGguf(path, metadata, tensors)
  return path
}
