/** SmolLM2-135M-Instruct after the example warm start, in a real Ollama. */
import { expect, test } from 'vitest'
import { installedPath } from '../../src-main/formats/installation'
import { folderIn } from '../real/support'
import { temporaryFolder } from '../support/app'
import { resultOf } from '../support/cli'
import { startOllama } from '../support/ollama'
import { tools } from '../support/stockroom'

test('a model that has learnt tools gives parsed calls, and uses their results', async (context) => {
  await using ollama = await startOllama(folderIn('WHETSTONE_LLAMA_BIN', context))
  using home = temporaryFolder()
  const recipe = installedPath('resources/recipes/mcp-warm-start.yaml')
  const { run } = await resultOf(home.path, 'train', recipe)
  const { name } = (await resultOf(home.path, 'export', run, '--format', 'ollama')).ollama

  // The warm start teaches tasks of one call. It takes `grpo` to teach a chain.
  const question = { role: 'user', content: 'Check the stock of K512.' }
  const { message } = await ollama.chat(name, { messages: [question], tools })
  expect(message).toMatchObject({
    content: '',
    tool_calls: [{ function: { name: 'get_stock', arguments: { code: 'K512' } } }],
  })
  const next = await ollama.chat(name, { messages: [question, message, { role: 'tool', content: '47' }], tools })
  expect([JSON.stringify(next.message), next.done_reason]).toEqual([expect.stringContaining('47'), 'stop'])
})
