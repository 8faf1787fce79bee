/** Both ways of generating, llama.cpp's sampler and our cached inference, are held to training's forward pass. */
import { join } from 'node:path'
import { afterAll, afterEach, describe, expect, test, vi } from 'vitest'
import type { Action } from '../../../src-main/contract/workers/sampler'
import { Random } from '../../../src-main/formats/random'
import { sha256OfJson } from '../../../src-main/formats/sha256'
import { tilesIn, tileTokens } from '../../../src-main/formats/tile-tokens'
import { writeAdapter } from '../../../src-main/models/adapters/adapter-file'
import { Lora } from '../../../src-main/models/adapters/lora'
import { LanguageModel } from '../../../src-main/models/language-model'
import { writeFeatures } from '../../../src-main/models/vision/features'
import { DEFAULT_LIMITS, type Limits, Scheduler } from '../../../src-main/sampling/completion/scheduler'
import { Context } from '../../../src-main/sampling/context'
import { generate } from '../../../src-main/sampling/generate'
import { quietenLog } from '../../../src-main/tensor/ggml/llama-log'
import { Graph } from '../../../src-main/tensor/graph'
import { KeyValueCache } from '../../../src-main/tensor/key-value-cache'
import { Operations } from '../../../src-main/tensor/operations'
import { temporaryFolder } from '../../support/app'
import { gpuPaths, portablePath, randomAdapter, relativeError, tunedPaths } from '../../support/engine'
import { mismatch } from '../../support/mismatch'
import { TINY_MODELS, tinyModel } from '../../support/models'
import { play, recurrentModels, type Script } from '../../support/scripted-replies'
import '../../support/vision'

const [folder, log] = [temporaryFolder(), quietenLog()]
afterAll(() => [folder, log].forEach((each) => each[Symbol.dispose]()))
afterEach(() => vi.restoreAllMocks())

const exactPath = tunedPaths.find(({ precision }) => precision <= 1e-5) ?? portablePath

function text(label: string, length: number): number[] {
  const random = new Random(0, label)
  return Array.from({ length }, () => 3 + Math.floor(random.next() * 290))
}

/** Opens a sampler with an adapter. `turn` returns the replies, and how many of the prompts' tokens were read. */
async function openSampler(name: string, cells: number) {
  const [path, adapter] = [await tinyModel('f32', name), join(folder.path, `${name}.gguf`)]
  const model = await LanguageModel.load(path, exactPath.options)
  await writeAdapter(adapter, model, randomAdapter(model))
  const context = await Context.open(path, 'cpu', { cells, sequences: 9, plain: true })
  await context.useAdapter(adapter)
  const actions: Action[] = []

  async function turn(prompts: number[][]) {
    using reading = vi.spyOn(context, 'read')
    const requests = prompts.map((prompt, index) => ({ prompt, grammar: undefined, random: new Random(index, 'draw') }))
    const replies = await generate(context, requests, { temperature: 1, maxTokens: 3, stopTokens: new Set() })
    replies.forEach(({ tokens, logProbabilities }, index) =>
      actions.push({ prompt: prompts[index]!, tokens, log_probabilities: logProbabilities } as Action),
    )
    return { replies: replies.map(({ tokens }) => tokens), read: reading.mock.calls.flatMap(([, read]) => read).length }
  }
  const release = () => [context, model].forEach((each) => each[Symbol.dispose]())
  /** A tile with random features. */
  async function tile(label: string, rows: number, columns: number) {
    const [tokens, random] = [tileTokens(sha256OfJson([name, label]), { rows, columns }), new Random(0, label)]
    const length = tokens.length * model.spec.width * (1 + (model.spec.deepstackLayers ?? 0))
    await writeFeatures(
      tilesIn(tokens)[0]!.name,
      Float32Array.from({ length }, () => random.next() - 0.5),
    )
    return tokens
  }
  return { turn, tile, mismatch: () => mismatch(model, adapter, 1, actions), [Symbol.dispose]: release }
}

async function uncachedLogits(model: LanguageModel, tuning: Lora, [prompt, reply]: Script) {
  const tokens = Int32Array.from([...prompt, ...reply])
  const tree = { tokens, positions: tokens.map((_, place) => place), ends: tokens.map(() => tokens.length) }
  using graph = new Graph(model.device)
  const all = await graph.evaluate(await model.logits(new Operations(graph), tree, tuning))
  return all.subarray((prompt.length - 1) * model.spec.vocabulary)
}

const system = text('system', 14)
const echoed = text('echoed', 6)
/** The first reply repeats its prompt and then departs from it, so some guesses are accepted and some rejected. */
const scripts: Script[] = [
  [
    [...system, ...echoed, 7],
    [...echoed.slice(0, 4), 9, 8],
  ],
  [
    [...system, ...echoed, 7],
    [echoed[0]!, 5],
  ],
  [
    [...system, ...text('other', 4)],
    [6, 7],
  ],
  [[11], [12, 13]],
  [system.slice(0, 9), [4]],
]
const roomy: Limits = { ...DEFAULT_LIMITS, cells: 512, states: 32 }
/** Prompts take several passes, and cells and states are used again. */
const cramped: Limits = { ...DEFAULT_LIMITS, cells: 64, states: 7, promptTokens: 12 }

// These have, in turn: plain positions, non-causal tiles, M-RoPE, deepstack, and M-RoPE with recurrent layers.
test.each(['llama', 'gemma3', 'qwen2vl', 'qwen3vl', 'qwen35'])(
  '%s: sampler and trainer agree on tiles',
  async (name) => {
    using sampler = await openSampler(name, 1024)
    const [wide, tall] = [await sampler.tile('wide', 2, 5), await sampler.tile('tall', 4, 3)]
    // Each prompt ends so soon after its tile that a recurrent model's fork near the end would fall inside it.
    const prompts = [wide, wide, tall].map((tile) => [...system, ...tile, 5, 6])
    const first = await sampler.turn(prompts)
    expect(first.read).toBe(system.length + (10 + 2) + (12 + 2))

    // One goes on from its reply, and the other parts from it just after the tile.
    const next = [
      [...prompts[0]!, ...first.replies[0]!, 7, ...tall, 8],
      [...system, ...wide, 5, 9, ...wide, 8],
    ]
    await sampler.turn(next)
    // This one is larger than a batch, which Gemma 3's never is.
    const large = await sampler.tile('large', name === 'gemma3' ? 16 : 17, 16)
    await sampler.turn([[...next[0]!.slice(0, -1), 4, ...large, 3]])
    expect(await sampler.mismatch()).toBeLessThan(1e-3)
  },
)

describe.each(TINY_MODELS)('%s', (name) => {
  test('sampler and trainer agree on groups with a shared prompt, over several turns', async () => {
    // This cache is larger than LongRoPE's original context.
    using sampler = await openSampler(name, 1024)
    const prompts = [...'aabb'].map((task) => [...system, ...text(task, 10)])
    const first = await sampler.turn(prompts)
    expect(first.read).toBe(system.length + 2 * 10)

    // One group repeats its replies' tokens. The other's template drops the end of its prompt and rewrites the reply.
    const next = prompts.map((prompt, index) =>
      index < 2 ? [...prompt, ...first.replies[index]!, 5] : [...prompt.slice(0, -2), ...text(`${index}`, 4)],
    )
    expect((await sampler.turn(next)).read).toBeLessThanOrEqual(2 + 2 + 6 + 4 + 4)
    await sampler.turn([next[0]!, [...system.slice(0, 6), 5]])
    expect(await sampler.mismatch()).toBeLessThan(1e-3)
  })

  test('cached inference gives the uncached logits, with branches, guesses, eviction and cancellation', async () => {
    using model = await LanguageModel.load(await tinyModel('f32', name), exactPath.options)
    using tuning = new Lora(model, randomAdapter(model))
    using together = new Scheduler(model, roomy)
    const expected = await play(together, tuning, scripts)
    for (const [index, script] of scripts.entries())
      expect(relativeError(expected[index]!, await uncachedLogits(model, tuning, script))).toBeLessThan(1e-4)

    using scheduler = new Scheduler(model, cramped)
    const reserve = vi.spyOn(KeyValueCache.prototype, 'reserve')
    await play(scheduler, tuning, [scripts[0]!, [text('filler', 50), []]], 1)
    const found = (await play(scheduler, tuning, scripts.toReversed())).reverse()
    expect(relativeError(found.flat(), expected.flat())).toBeLessThanOrEqual(exactPath === portablePath ? 1e-4 : 0)
    expect(Math.max(...reserve.mock.calls.map(([, states]) => states?.rows ?? 0))).toBeLessThanOrEqual(cramped.states)
  })
})

test('a prefix that a sliding window has left behind is read again', async () => {
  using sampler = await openSampler('gemma3', 256)
  const episode = text('episode', 40)
  await sampler.turn([text('short', 5), episode])
  // The next turn fills the cells of the short episode, which has ended, and then those that begin the long one.
  await sampler.turn([[...episode, ...text('next', 30)]])
  await sampler.turn([[...episode.slice(0, 20), 5]])
  expect(await sampler.mismatch()).toBeLessThan(1e-3)
})

describe.each(await recurrentModels())('the recurrent states of %s', (name) => {
  test.each([portablePath, ...gpuPaths()])('give the uncached logits on $name', async ({ options, precision }) => {
    using model = await LanguageModel.load(await tinyModel('f32', name), options)
    using tuning = new Lora(model, randomAdapter(model))
    using scheduler = new Scheduler(model, cramped)
    for (const [index, logits] of (await play(scheduler, tuning, scripts.slice(0, 3))).entries())
      expect(relativeError(logits, await uncachedLogits(model, tuning, scripts[index]!))).toBeLessThan(10 * precision)
  })

  test('spare a repeated prompt, a next turn and a system prompt from being computed again', async () => {
    using model = await LanguageModel.load(await tinyModel('f32', name), exactPath.options)
    using tuning = new Lora(model, randomAdapter(model))
    using scheduler = new Scheduler(model, { ...roomy, draftedPass: 0 })
    async function computed(script: Script) {
      using passes = vi.spyOn(model, 'nextLogits')
      await play(scheduler, tuning, [script])
      return passes.mock.calls.reduce((sum, [, { tree }]) => sum + tree.tokens.length, 0)
    }
    // The reply has more tokens than the cache has states, and must not push the others out.
    const [prompt, reply] = [[...system, 5, 6], text('reply', 36)]
    await computed([prompt, reply])
    expect(await computed([prompt, []])).toBe(1)
    expect(await computed([[...prompt, ...reply, 7, 8], []])).toBe(2)
    // The second prompt shows where the system prompt ends, and the third goes on from there.
    await computed([[...system, 6, 7], []])
    expect(await computed([[...system, 7, 8], []])).toBe(2)
  })
})
