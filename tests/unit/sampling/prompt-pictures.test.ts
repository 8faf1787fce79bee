/** Prompts with pictures, in the classifier and the completer. */
import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, afterEach, describe, expect, test, vi } from 'vitest'
import { Classifier, type Limits } from '../../../src-main/classification/classifier'
import { labelTree } from '../../../src-main/classification/label-tree'
import type { Picture } from '../../../src-main/contract/picture'
import { CompletionRequest } from '../../../src-main/contract/workers/completer'
import { Random } from '../../../src-main/formats/random'
import { sha256OfJson } from '../../../src-main/formats/sha256'
import { tilesIn, tileTokens } from '../../../src-main/formats/tile-tokens'
import { LanguageModel } from '../../../src-main/models/language-model'
import { PictureEncoder } from '../../../src-main/models/vision/encode-pictures'
import { writeFeatures } from '../../../src-main/models/vision/features'
import { Completer } from '../../../src-main/sampling/completion/completer'
import { Drafts } from '../../../src-main/sampling/completion/drafts'
import { Prompter } from '../../../src-main/sampling/completion/opening'
import { DEFAULT_LIMITS, Scheduler } from '../../../src-main/sampling/completion/scheduler'
import { PromptPictures } from '../../../src-main/sampling/prompt-pictures'
import { Turns } from '../../../src-main/sampling/turns'
import { Graph } from '../../../src-main/tensor/graph'
import { ChatFormat } from '../../../src-main/tokenization/chat-format'
import { openVocabulary } from '../../../src-main/tokenization/vocabulary'
import { temporaryFolder } from '../../support/app'
import { portablePath, tunedPaths } from '../../support/engine'
import { randomLabels, scoreEveryLabel } from '../../support/labels'
import { tinyModel } from '../../support/models'
import { tinyVision, writePicture } from '../../support/vision'

const folder = temporaryFolder()
afterAll(() => folder[Symbol.dispose]())
afterEach(() => vi.restoreAllMocks())
const { options } = tunedPaths.find(({ name }) => !name.includes('bf16')) ?? portablePath
const isExact = options !== portablePath.options
const never = new AbortController().signal

/** Prompts that share, repeat and differ in tiles of 12 tokens. The hashes of all the tiles begin alike. */
async function promptsFor({ spec, architecture }: LanguageModel): Promise<number[][]> {
  const [a, b, c] = await Promise.all(
    [1, 2, 3].map(async (seed) => {
      const tokens = tileTokens(`12345678${sha256OfJson([architecture, seed])}`, { rows: 3, columns: 4 })
      const random = new Random(seed, 'features')
      const features = Float32Array.from({ length: 12 * spec.width }, () => random.next() - 0.5)
      await writeFeatures(tilesIn(tokens)[0]!.name, features)
      return tokens
    }),
  )
  const prompts = [
    [a, 7, 8],
    [b, 7, 8],
    [a, 9],
    [7, 8, 9, 10],
    [a, 7, c, 7, 8],
    [a, 7, 8],
    [c, 7],
    [b, 7, 8],
  ]
  return prompts.map((parts) => [5, 6, ...(parts.flat() as number[])])
}

// Gemma 3 attends to the whole of a tile, and Qwen3.5 has recurrent states and M-RoPE.
describe.runIf(isExact).each(['llama', 'gemma3', 'qwen35'])('%s, with tiles longer than a pass', (architecture) => {
  const load = async () => LanguageModel.load(await tinyModel('f32', architecture), options)

  test('a label is that of an uncached pass, whatever is beside it or evicted', async () => {
    using model = await load()
    const [prompts, labels] = [await promptsFor(model), randomLabels(5, 3)]
    async function classify(some: number[][], limits?: Limits) {
      using classifier = new Classifier(model, undefined, limits)
      return await Promise.all(some.map((prompt) => classifier.classify(prompt, labelTree(labels))))
    }
    const together = await classify(prompts)
    expect(together[0]).not.toEqual(together[1])
    for (const index of [1, 4]) {
      const { label, log_probabilities } = together[index]!
      expect(log_probabilities[0]).toBeCloseTo((await scoreEveryLabel(model, prompts[index]!, labels))[label]!, 4)
    }
    expect(await classify(prompts, { passTokens: 5, cells: 4, states: 4 })).toEqual(together)
  })

  test('a reply is the same to the bit, and shares nothing past the start of another picture', async () => {
    using model = await load()
    const prompts = await promptsFor(model)
    async function write(scheduler: Scheduler, prompt: number[]) {
      const sums: number[] = []
      // The token 6 comes before each tile, so a guess of what follows it would be the tile.
      const next = ({ logSum }: { logSum: number }) => (sums.push(logSum) < 3 ? 6 : undefined)
      return { sums, cached: await scheduler.run({ prompt, tuning: undefined, next }, never) }
    }
    using roomy = new Scheduler(model, { ...DEFAULT_LIMITS, cells: 512, states: 32 })
    const alone = []
    for (const prompt of prompts) alone.push(await write(roomy, prompt))
    expect(alone[1]!.cached).toBeLessThanOrEqual(2)
    expect(alone[1]!.sums).not.toEqual(alone[0]!.sums)
    expect(alone[5]!.cached).toBe(15)

    using passes = vi.spyOn(model, 'nextLogits')
    for (const cells of [34, 512]) {
      using cramped = new Scheduler(model, { ...DEFAULT_LIMITS, promptTokens: 5, cells, states: 32, draftedPass: 0 })
      const together = await Promise.all(prompts.map((prompt) => write(cramped, prompt)))
      expect(together.map(({ sums }) => sums)).toEqual(alone.map(({ sums }) => sums))
    }
    expect(Math.max(...passes.mock.calls.map(([, { tree }]) => tilesIn(tree.tokens).length))).toBe(1)
  })
})

test('a guess stops before a tile', () => {
  const tile = tileTokens('f'.repeat(64), { rows: 2, columns: 2 })
  expect(new Drafts().guess([4, 5, 6, ...tile, 7, 4, 5], 8)).toEqual([6])
})

const draw = (name: string, width: number) => writePicture(join(folder.path, `${name}.png`), { colour: name, width })

test('a picture that is gone or changed fails alone, and the encoder is loaded once and runs between passes', async () => {
  const { model, vision } = await tinyVision()
  const pictures = await Promise.all(['red', 'green', 'blue', 'white'].map((name) => draw(name, 40)))
  rmSync(pictures[1]!.path)
  await draw('blue', 41)
  await using completer = await Completer.open(model, options)
  const ask = (...pictures: Picture[]) => {
    const prompt = { messages: [{ role: 'user', content: 'What is it?', pictures }] }
    const request = { model, adapter: null, threads: 1, vision, prompt, max_tokens: 6 }
    return completer.complete(CompletionRequest.parse(request), never)
  }
  const opened = vi.spyOn(PictureEncoder, 'open')
  const graphs = { running: 0, most: 0 }
  const run = Graph.prototype.run
  vi.spyOn(Graph.prototype, 'run').mockImplementation(function (this: Graph, ...given) {
    graphs.most = Math.max(graphs.most, ++graphs.running)
    return run.apply(this, given).finally(() => graphs.running--)
  })

  const [, red, gone, changed, white] = await Promise.allSettled([ask(), ...pictures.map((picture) => ask(picture))])
  expect(gone).toMatchObject({ reason: { code: 'bad_request', message: expect.stringMatching(/green.png.*deleted/) } })
  expect(changed).toMatchObject({
    reason: { code: 'bad_request', message: expect.stringMatching(/blue.png.*changed/) },
  })
  const { log_probability } = await ask(pictures[0]!)
  if (isExact) expect(red).toMatchObject({ value: { log_probability } })
  expect(white).toMatchObject({ value: { log_probability: expect.not.closeTo(log_probability, 6) } })
  expect([opened.mock.calls.length, graphs.most]).toEqual([1, 1])
})

test('a picture that is too thin, or that the template leaves out, is refused', async () => {
  const { model, vision } = await tinyVision()
  using vocabulary = await openVocabulary(model, { vision })
  const messages = [{ role: 'user' as const, content: 'What is it?', pictures: [await draw('navy', 7000)] }]
  const request = {
    model,
    adapter: null,
    threads: 1,
    vision: { ...vision, type: 'qwen3vl_merger' },
    prompt: { messages },
  }
  expect(() => new Prompter(vocabulary, 512).open(CompletionRequest.parse(request))).toThrow(
    expect.objectContaining({ message: expect.stringContaining('7000 × 30'), hint: 'Crop it.' }),
  )

  const template = '{{ messages[-1].content }}{% if add_generation_prompt %}>{% endif %}'
  const format = new ChatFormat({ ...vocabulary, template })
  const said = (role: 'user' | 'assistant') => ({ role, content: 'Well' })
  expect(() => format.prompt({ messages })).not.toThrow()
  expect(() => format.prompt({ messages: [...messages, said('user')] })).toThrow('leaves out')
  expect(() => format.encode({ messages: [...messages, said('user'), said('assistant')] })).toThrow('leaves out')
})

test('an idle encoder is freed, and a picture that is cached does not load it again', async () => {
  const { model: path, vision } = await tinyVision()
  using model = await LanguageModel.load(path, options)
  using pictures = new PromptPictures(model.device, new Turns(), 5)
  const [opened, freed] = [vi.spyOn(PictureEncoder, 'open'), vi.spyOn(PictureEncoder.prototype, Symbol.dispose)]
  const picture = await draw('black', 20)
  await pictures.encode([picture], vision)
  await vi.waitFor(() => expect(freed).toHaveBeenCalledOnce())
  await pictures.encode([picture], vision)
  expect(opened).toHaveBeenCalledOnce()
})
