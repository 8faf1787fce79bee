/** An agent's sampler gives llama.cpp the pictures that the trainer sees. */
import { join } from 'node:path'
import { afterAll, expect, test, vi } from 'vitest'
import type { Message } from '../../../src-main/contract/dataset'
import type { Picture } from '../../../src-main/contract/picture'
import type { Action } from '../../../src-main/contract/workers/sampler'
import { tilesIn } from '../../../src-main/formats/tile-tokens'
import { writeAdapter } from '../../../src-main/models/adapters/adapter-file'
import { LanguageModel } from '../../../src-main/models/language-model'
import { Actor } from '../../../src-main/sampling/actor'
import { tilesOf } from '../../../src-main/tokenization/pictures/tiles'
import { temporaryFolder } from '../../support/app'
import { portablePath, randomAdapter } from '../../support/engine'
import { mismatch } from '../../support/mismatch'
import { TINY_VISION_MODELS, tinyVision, writePicture } from '../../support/vision'

const folder = temporaryFolder()
afterAll(() => folder[Symbol.dispose]())
const [red, blue, green] = (await Promise.all(
  ['red', 'blue', 'green'].map((colour) => writePicture(join(folder.path, `${colour}.png`), { colour })),
)) as [Picture, Picture, Picture]

const tools = [{ type: 'function' as const, function: { name: 'look', description: 'Looks' } }]
const asked = (picture: Picture): Message[] => [{ role: 'user', content: 'What is it?', pictures: [picture] }]
const looked: Message[] = [
  { role: 'assistant', content: '', tool_calls: [{ type: 'function', function: { name: 'look', arguments: {} } }] },
  { role: 'tool', content: 'Here', pictures: [green] },
]

test.each(TINY_VISION_MODELS)('%s: sampler and trainer agree on groups, and on a picture from a tool', async (name) => {
  const { model: path, vision } = await tinyVision(name)
  using model = await LanguageModel.load(path, portablePath.options)
  const adapter = join(folder.path, `${name}.gguf`)
  await writeAdapter(adapter, model, randomAdapter(model))
  const sampling = { seed: 0, temperature: 1, grammar: false, max_new_tokens: 4, max_length: 1024 }
  const settings = { ...sampling, model: path, adapter, vision, device: 'cpu', kernels: 'auto' } as const
  using actor = await Actor.open(settings)
  const namesOf = (...pictures: Picture[]) => pictures.flatMap((each) => tilesOf(each, vision).map(({ name }) => name))

  /** Also returns the names of the tiles that llama.cpp was given. */
  async function act(conversations: Message[][]) {
    using reading = vi.spyOn(actor.context, 'read')
    const situations = conversations.map((messages, index) => ({ messages, tools, draw: `${index}` }))
    const actions = (await actor.act(situations, settings)) as Action[]
    expect(actions.filter((action) => 'refused' in action)).toEqual([])
    return { actions, read: reading.mock.calls.flatMap(([, tokens]) => tilesIn(tokens).map(({ name }) => name)) }
  }

  const first = await act([red, red, red, blue, blue].map(asked))
  expect(first.read).toEqual(namesOf(red, blue))
  const second = await act([red, red, blue].map((picture) => [...asked(picture), ...looked]))
  expect(tilesIn(second.actions[0]!.prompt).map(({ name }) => name)).toEqual(namesOf(red, green))
  expect(second.read.filter((name) => namesOf(green).includes(name))).toEqual(namesOf(green, green))
  const gap = await mismatch(model, adapter, 1, [...first.actions, ...second.actions])
  expect(gap).toBeLessThan(0.005)

  // The same replies after the other picture show that the picture counts for more than that.
  const swapped = first.actions.slice(0, 3).map((action) => ({ ...action, prompt: first.actions[3]!.prompt }))
  expect(await mismatch(model, adapter, 1, swapped)).toBeGreaterThan(5 * gap)
})
