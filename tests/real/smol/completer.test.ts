import { expect, inject, test } from 'vitest'
import { CompletionRequest } from '../../../src-main/contract/workers/completer'
import { Completer } from '../../../src-main/sampling/completion/completer'

const [{ path }] = inject('smol').models
const countries = ['France', 'Japan', 'the Republic of Peru', 'Kenya']

test('sixteen replies written at once are those written alone, to the last bit of each log-probability', async () => {
  const options = { device: 'cpu', kernels: 'auto', threads: 1 } as const
  const requests = Array.from({ length: 16 }, (_, index) =>
    CompletionRequest.parse({
      ...{ model: path, adapter: null, threads: 1, max_tokens: index === 0 ? 8 : 3, logprobs: 5 },
      prompt: { messages: [{ role: 'user', content: `What is the capital of ${countries[index % 4]}?` }] },
      ...(index >= 4 && { temperature: 1.2, top_p: 0.95, seed: index }),
    }),
  )
  async function repliesWith(limits: object) {
    await using completer = await Completer.open(path, options, limits)
    const replies = await Promise.all(requests.map((each) => completer.complete(each, new AbortController().signal)))
    return replies.map((reply) => ({ ...reply, cached_tokens: 0 }))
  }
  const alone = await repliesWith({ replies: 1, draftedPass: 0 })
  expect(alone[0]!.text).toContain('Paris')
  expect(await repliesWith({})).toEqual(alone)
})
