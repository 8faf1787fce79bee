/** Stock llama.cpp reads each tiny vision model as we converted it, and sees a picture as training does. */
import { spawnSync } from 'node:child_process'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import sharp from 'sharp'
import { describe, expect, test } from 'vitest'
import type { Picture, Vision } from '../../src-main/contract/picture'
import { readGguf } from '../../src-main/formats/gguf'
import { pictureFromFile } from '../../src-main/formats/picture-file'
import { u32 } from '../../src-main/models/convert/plan'
import { LanguageModel } from '../../src-main/models/language-model'
import { encodePictures } from '../../src-main/models/vision/encode-pictures'
import { describeMmproj } from '../../src-main/models/vision/mmproj'
import { Graph } from '../../src-main/tensor/graph'
import { Operations } from '../../src-main/tensor/operations'
import { ChatFormat } from '../../src-main/tokenization/chat-format'
import { pictureFormats } from '../../src-main/tokenization/pictures/registry'
import { openVocabulary } from '../../src-main/tokenization/vocabulary'
import { readValues } from '../reference/fixtures'
import { temporaryFolder } from '../support/app'
import { portablePath } from '../support/engine'
import { alterGguf } from '../support/model-files'
import { TINY_VISION_MODELS, tinyVision, visionFixture } from '../support/vision'
import { folderIn } from './support'

const QUESTION = 'What is the colour?'
const REPLY_TOKENS = 4
/** A random model's reply is held to letters, so that it can be compared as text. */
const FLAGS = ['--jinja', '--temp', '0', '-t', '1', '-v', '-n', `${REPLY_TOKENS}`, '--grammar', 'root ::= [a-z]{99}']

/** Versions of llama.cpp resize with different filters, which agree on a square picture that changes smoothly. */
async function smoothPicture(path: string, edge: number, phase: number): Promise<Picture> {
  const levels = Uint8Array.from({ length: 3 * edge * edge }, (_, at) => {
    const [x, y, channel] = [(Math.floor(at / 3) % edge) / edge, Math.floor(at / 3 / edge) / edge, at % 3]
    return 128 + 120 * Math.sin(phase + 2 * channel + (3 - channel) * x - (1 + channel) * y)
  })
  await sharp(levels, { raw: { width: edge, height: edge, channels: 3 } }).toFile(path)
  return pictureFromFile(path)
}

async function ourAnswer(path: string, vision: Vision, picture: Picture) {
  using vocabulary = await openVocabulary(path, { vision })
  using model = await LanguageModel.load(path, portablePath.options)
  await encodePictures([picture], vision, model.device)
  const prompt = new ChatFormat(vocabulary).prompt({
    messages: [{ role: 'user', content: QUESTION, pictures: [picture] }],
  })
  const textOf = (tokens: number[]) => vocabulary.detokenize(tokens, [])
  const letters = [...Array(model.spec.vocabulary).keys()].filter((token) => /^[a-z]+$/.test(textOf([token])))
  const reply: number[] = []
  while (reply.length < REPLY_TOKENS) {
    using graph = new Graph(model.device)
    const tokens = Int32Array.from([...prompt, ...reply])
    const tree = { tokens, positions: tokens.map((_, place) => place), ends: tokens.map(() => tokens.length) }
    const logits = (await graph.evaluate(await model.logits(new Operations(graph), tree))).subarray(
      -model.spec.vocabulary,
    )
    reply.push(letters.reduce((best, token) => (logits[token]! > logits[best]! ? token : best)))
  }
  return { tokens: prompt.length, reply: textOf(reply) }
}

/** Runs llama-mtmd-cli with the header that an export has. */
async function theirAnswer(programs: string, model: string, vision: Vision, picture: Picture) {
  using folder = temporaryFolder()
  const header = Object.entries(pictureFormats[vision.type]!.header(vision.settings, vision.image_size!))
  const changes = Object.fromEntries(header.map(([key, value]) => [key, u32(value)]))
  const mmproj = await alterGguf(vision.path, join(folder.path, 'mmproj.gguf'), changes)
  const args = ['-m', model, '--mmproj', mmproj, '--image', picture.path, '-p', QUESTION, ...FLAGS]
  args.push(...(pictureFormats[vision.type]!.flags?.(vision.settings, vision.image_size!) ?? []))
  // A thread of its own writes the program's output, and on a busy machine it can exit before the last lines are out.
  for (let attempt = 0; attempt < 10; attempt++) {
    const { stdout, stderr, status } = spawnSync(join(programs, 'llama-mtmd-cli'), args, { encoding: 'utf8' })
    expect(status, stderr.slice(-2000)).toBe(0)
    const count = /prompt eval time.*?(\d+) tokens/.exec(stderr)?.[1]
    if (count) return { tokens: Number(count), reply: stdout.trim() }
  }
  throw new Error('llama-mtmd-cli never gave its count of tokens.')
}

/**
 * Older versions of llama.cpp interpolate Qwen3-VL's position table without aligning its corners, unlike transformers
 * and the pinned version. So that family's replies are compared with a table of zeros.
 */
async function withoutInterpolation(vision: Vision, folder: string): Promise<Vision> {
  if (vision.type !== 'qwen3vl_merger') return vision
  const { offset, bytes } = (await readGguf(vision.path)).tensors.get('v.position_embd.weight')!
  const path = join(folder, 'mmproj.gguf')
  writeFileSync(path, readFileSync(vision.path).fill(0, offset, offset + bytes))
  return { ...vision, ...(await describeMmproj(path)).mmproj }
}

const largestSizeOf = async (name: string) => (await readValues(`../vision/${name}.safetensors`)).get('sizes')!.at(-1)!
const cases = await Promise.all(TINY_VISION_MODELS.map(async (name) => ({ name, size: await largestSizeOf(name) })))

// SmolVLM's default size is a case of its own, since there llama.cpp departs from transformers and repeats the tile.
describe.each([...cases, { name: 'smolvlm', size: 48 }])('$name at $size pixels', async ({ name, size }) => {
  const { model, vision: mmproj } = await tinyVision(name)
  const vision = { ...mmproj, image_size: size }

  test.for(['wide', 'tall', 'tiny'])('a %s picture takes as many tokens', async (shape, context) => {
    const picture = await pictureFromFile(visionFixture(`${shape}.png`))
    const theirs = await theirAnswer(folderIn('WHETSTONE_LLAMA_BIN', context), model, vision, picture)
    expect(theirs.tokens).toBe((await ourAnswer(model, vision, picture)).tokens)
  })

  test('the replies are the same, and depend on the picture', async (context) => {
    using folder = temporaryFolder()
    const [seen, replies] = [await withoutInterpolation(vision, folder.path), new Set<string>()]
    for (const phase of [0, 2, 4]) {
      const picture = await smoothPicture(join(folder.path, `${phase}.png`), size, phase)
      const theirs = await theirAnswer(folderIn('WHETSTONE_LLAMA_BIN', context), model, seen, picture)
      expect(theirs).toEqual(await ourAnswer(model, seen, picture))
      replies.add(theirs.reply)
    }
    expect(replies.size).toBeGreaterThan(1)
  })
})
