/**
 * Compares each vision family with transformers and PEFT, from the picture's file to the logits and the gradients.
 * `fixtures/scripts/make_vision.py` recorded their results, with each processor changed to lay pictures out as
 * llama.cpp does. A family that has no recording fails here.
 */
import { readFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { pictureFromFile } from '../../src-main/formats/picture-file'
import { Lora } from '../../src-main/models/adapters/lora'
import { LanguageModel } from '../../src-main/models/language-model'
import { encodePictures } from '../../src-main/models/vision/encode-pictures'
import { visionFamilies } from '../../src-main/models/vision/families/registry'
import { Graph } from '../../src-main/tensor/graph'
import { Operations } from '../../src-main/tensor/operations'
import { ChatFormat } from '../../src-main/tokenization/chat-format'
import { openVocabulary } from '../../src-main/tokenization/vocabulary'
import { gpuPaths, portablePath, relativeError, training, tunedPaths } from '../support/engine'
import { forgetFeatures, TINY_VISION_MODELS, tinyVision, visionFixture } from '../support/vision'
import { readRecorded } from './recordings'

/** The loss is over this many tokens at the end of each row. */
const SCORED = 4
const rows: Record<string, { pictures: string[]; question: string }> = JSON.parse(
  readFileSync(visionFixture('rows.json'), 'utf8'),
)

/** Lays each row out at each recorded size. */
async function casesOf(name: string, sizes: number[]) {
  const { model, vision: mmproj } = await tinyVision(name)
  const cases = []
  for (const size of sizes) {
    const vision = { ...mmproj, image_size: size }
    using vocabulary = await openVocabulary(model, { vision })
    const format = new ChatFormat(vocabulary)
    for (const [row, { question, pictures: files }] of Object.entries(rows)) {
      const pictures = await Promise.all(files.map((file) => pictureFromFile(visionFixture(file))))
      const tokens = Int32Array.from(format.prompt({ messages: [{ role: 'user', content: question, pictures }] }))
      cases.push({ key: `${size}/${row}`, vision, pictures, tokens })
    }
  }
  return cases
}

test('each family has a recording', async () => {
  const recorded = new Set()
  for (const name of TINY_VISION_MODELS) recorded.add((await tinyVision(name)).vision.type)
  expect(visionFamilies.filter(({ projector }) => !recorded.has(projector))).toEqual([])
})

describe.each(TINY_VISION_MODELS)('%s', async (name) => {
  const { model: path } = await tinyVision(name)
  const { values, adapter, gradient } = await readRecorded(`../vision/${name}.safetensors`, path)
  const cases = await casesOf(name, [...values.get('sizes')!])

  test("the prompts are those of transformers' processor", () => {
    for (const { key, tokens } of cases)
      expect([...tokens.map((token) => Math.max(token, -1))], key).toEqual([...values.get(`${key}/tokens`)!])
  })

  const paths = [portablePath, ...tunedPaths, ...gpuPaths()]
  // The software Vulkan driver takes minutes over the recurrent families when the machine is busy.
  test.each(paths)('logits and gradients match on $name', { timeout: 600_000 }, async ({ options, precision }) => {
    const tolerance = 10 * precision
    forgetFeatures()
    using model = await LanguageModel.load(path, options)
    const lora = new Lora(model, adapter)
    const examples = cases.map(({ tokens }) => ({ tokens, trained: new Uint8Array(tokens.length).fill(1, -SCORED) }))
    using run = training(model, lora, examples, { batch_size: examples.length })

    for (const { key, vision, pictures, tokens } of cases) {
      await encodePictures(pictures, vision, model.device)
      using graph = new Graph(model.device)
      const tree = { tokens, positions: tokens.map((_, place) => place), ends: tokens.map(() => tokens.length) }
      const logits = await graph.evaluate(await model.logits(new Operations(graph), tree, lora))
      const last = logits.subarray(-model.spec.vocabulary)
      expect(relativeError(last, values.get(`${key}/logits`)!), key).toBeLessThan(tolerance)
    }

    // The rows are packed together here, and transformers computed each alone.
    await run.learner.accumulate(run.source.batch(1))
    expect([...gradient.layers.keys()]).toEqual([...model.spec.adaptable.keys()])
    for (const [layer, factors] of gradient.layers) {
      for (const factor of ['a', 'b'] as const) {
        const sums = lora.parameters.byName.get(`${layer}.lora_${factor}`)!.gradient!.read()
        // The gradient of the delta rule's decay is a small sum of large terms, so it shows rounding the most.
        const allowed = layer.includes('ssm_alpha') ? 2 * tolerance : tolerance
        expect(relativeError(sums, factors[factor]), `${layer} ${factor}`).toBeLessThan(allowed)
      }
    }
  })
})
