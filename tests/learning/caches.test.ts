/** Longer checks that no cache changes a result. tests/unit/sampling/families.test.ts has the quick ones. */
import { describe, expect, test } from 'vitest'
import { Random } from '../../src-main/formats/random'
import { Lora } from '../../src-main/models/adapters/lora'
import { LanguageModel } from '../../src-main/models/language-model'
import { DEFAULT_LIMITS, Scheduler } from '../../src-main/sampling/completion/scheduler'
import { Sampler } from '../../src-main/sampling/sampler'
import { portablePath, randomAdapter, relativeError, tunedPaths } from '../support/engine'
import { TINY_MODELS, tinyModel } from '../support/models'
import { play, recurrentModels, type Script } from '../support/scripted-replies'

test.each(TINY_MODELS)('a chat with %s answers from its cache as it does without one', async (name) => {
  await using sampler = await Sampler.open(await tinyModel('f32', name), null)
  const options = { threads: 1, signal: new AbortController().signal, onText() {} }
  async function reply(content: string, temperature: number): Promise<string> {
    const request = { messages: [{ role: 'user' as const, content }], raw: true, max_tokens: 8, temperature }
    return (await sampler.reply(request, options)).text
  }
  // The text grows until a small sliding cache goes round, and is then cut back, by a little and by a lot.
  const words = (count: number) => Array.from({ length: count }, (_, index) => index).join(' ')
  const lengths = name === 'phi3' ? [30, 60, 58, 10] : [30, 60, 140, 138, 100, 10]
  const [cached, fresh] = [[] as string[], [] as string[]]
  // A temperature of 0 would clear the cache.
  for (const length of lengths) cached.push(await reply(words(length), 1e-6))
  for (const length of lengths) fresh.push(await reply(words(length), 0))
  expect(cached).toEqual(fresh)
})

describe.each(await recurrentModels())('%s', (name) => {
  const { options } = tunedPaths[0] ?? portablePath

  test.each([7, 10, 19])('random requests with two adapters get the same logits from %d states', async (states) => {
    using model = await LanguageModel.load(await tinyModel('f32', name), options)
    using first = new Lora(model, randomAdapter(model, 1))
    using second = new Lora(model, randomAdapter(model, 2))
    const random = new Random(states, 'requests')
    const below = (limit: number) => Math.floor(random.next() * limit)
    // With only two kinds of token, prompts part at many places, and many guesses are right.
    const some = (length: number) => Array.from({ length }, () => 5 + below(2))
    const opening = some(12)
    const script = (): Script => [[...opening.slice(0, below(13)), ...some(1 + below(12))], some(below(10))]

    using scheduler = new Scheduler(model, { ...DEFAULT_LIMITS, cells: 40 + 8 * states, states, promptTokens: 9 })
    for (let round = 0; round < 4; round++) {
      const waves = [first, second].map((tuning) => ({ tuning, scripts: Array.from({ length: 7 }, script) }))
      const found = await Promise.all(waves.map(({ tuning, scripts }) => play(scheduler, tuning, scripts, below(4))))
      for (const [index, { tuning, scripts }] of waves.entries()) {
        using roomy = new Scheduler(model, { ...DEFAULT_LIMITS, cells: 512, states: 256, draftedPass: 0 })
        const expected = await play(roomy, tuning, scripts.slice(1))
        const error = relativeError(found[index]!.slice(1).flat(), expected.flat())
        expect(error).toBeLessThanOrEqual(options === portablePath.options ? 1e-4 : 0)
      }
    }
  })
})
