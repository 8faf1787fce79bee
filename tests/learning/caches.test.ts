/** Longer checks that no cache changes a result. tests/unit/sampling/families.test.ts has the quick ones. */
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { Random } from '../../src-main/formats/random'
import { writeAdapter } from '../../src-main/models/adapters/adapter-file'
import { Lora } from '../../src-main/models/adapters/lora'
import { LanguageModel } from '../../src-main/models/language-model'
import { DEFAULT_LIMITS, Scheduler } from '../../src-main/sampling/completion/scheduler'
import { Sampler } from '../../src-main/sampling/sampler'
import { temporaryFolder } from '../support/app'
import { portablePath, randomAdapter, relativeError, tunedPaths } from '../support/engine'
import { alterGguf } from '../support/model-files'
import { TINY_MODELS, tinyModel } from '../support/models'
import { play, recurrentModels, type Script } from '../support/scripted-replies'

/** Has a chat continue each text in turn, with its cache and then without, and compares the replies. */
async function expectCacheToChangeNothing(path: string, texts: string[]): Promise<void> {
  using folder = temporaryFolder()
  using model = await LanguageModel.load(path, portablePath.options)
  // Without a strong adapter, a tiny model may only repeat the last token, whatever came before it.
  const adapter = join(folder.path, 'adapter.gguf')
  await writeAdapter(adapter, model, { ...randomAdapter(model), alpha: 100 })
  await using sampler = await Sampler.open(path, adapter)
  const options = { threads: 1, signal: new AbortController().signal, onText() {} }
  async function replies(temperature: number): Promise<string[]> {
    const found = []
    for (const content of texts) {
      const request = { messages: [{ role: 'user' as const, content }], raw: true, max_tokens: 4, temperature }
      found.push((await sampler.reply(request, options)).text)
    }
    return found
  }
  // A temperature of 0 clears the cache.
  expect(await replies(1e-6)).toEqual(await replies(0))
}

/** Each digit is one token. */
const digits = (count: number) => Array.from({ length: count }, (_, index) => ((index * index) % 97) % 10).join('')

test.each(TINY_MODELS)('a chat with %s may grow and be cut back', async (name) => {
  await expectCacheToChangeNothing(await tinyModel('f32', name), [60, 150, 147, 20].map(digits))
})

test('a chat may be cut back to just after the oldest token in a sliding cache', async () => {
  using folder = temporaryFolder()
  const longer = { 'gemma3.context_length': { type: 'u32', value: 1024 } } as const
  const model = await alterGguf(await tinyModel('f32', 'gemma3'), join(folder.path, 'longer.gguf'), longer)
  // The sliding cache has 768 cells, so after 900 tokens and a reply it begins at about the 135th.
  const cuts = [134, 135, 136, 137, 138, 139, 140]
  await expectCacheToChangeNothing(model, cuts.flatMap((cut) => [900, cut]).map(digits))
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
