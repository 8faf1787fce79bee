import { copyFileSync, existsSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, test, vi } from 'vitest'
import { readGguf } from '../../../src-main/formats/gguf'
import { text } from '../../../src-main/models/convert/plan'
import { comparePrompts } from '../../../src-main/models/serving/prompt-check'
import { describeMmproj } from '../../../src-main/models/vision/mmproj'
import * as exportedMmproj from '../../../src-main/services/exports/mmproj'
import { peftCommand, processorOf } from '../../../src-main/services/exports/transformers'
import { ChatFormat } from '../../../src-main/tokenization/chat-format'
import { imageSizeOf } from '../../../src-main/tokenization/pictures/tiles'
import { openTokenizer } from '../../../src-main/tokenization/tokenizer'
import { openVocabulary } from '../../../src-main/tokenization/vocabulary'
import { resultOf } from '../../support/cli'
import { alterGguf, failureOf } from '../../support/model-files'
import { openRuns } from '../../support/runs'
import { tinyVision, writePicture } from '../../support/vision'

const { app, train } = await openRuns()
const tiny = await tinyVision()
const [model, mmproj, photos] = ['eyes.gguf', 'mmproj-eyes.gguf', 'photos'].map((name) => join(app.folder, name)) as [
  string,
  string,
  string,
]
copyFileSync(tiny.model, model)
copyFileSync(tiny.mmproj, mmproj)
for (const colour of ['red', 'blue'])
  for (let index = 0; index < 5; index++)
    await writePicture(join(photos, colour, `${index}.png`), { colour, width: 40 + index })

// The model is as an earlier release left it, so the run has to find its mmproj.
const { id } = await app.call('models.add', { source: model })
app.context.db.exec('UPDATE models SET mmproj = NULL, mmproj_note = NULL')
const { run } = await train({ model, data: photos, image_size: 96, epochs: 2 })

test("an adapter has an mmproj at the run's size, is checked on pictures, and replaces no mmproj of the user's", async () => {
  const [out, beside] = [join(app.home.exports, 'tuned.gguf'), join(app.home.exports, 'mmproj-tuned.gguf')]
  copyFileSync(tiny.mmproj, beside)
  expect((await failureOf(app.call('exports.create', { run, out, overwrite: true }))).message).toContain('in the way')
  await exportedMmproj.writeMmproj(tiny.vision, beside, { signal: new AbortController().signal, report() {} })

  const result = await app.call('exports.create', { run, out })
  expect(result).toMatchObject({ mmproj: beside, companions: [`${out}.jinja`, beside], warning: undefined })
  expect((await readGguf(beside)).number('clip.vision.preproc_image_size')).toBe(96)
  expect(imageSizeOf((await describeMmproj(beside)).mmproj)).toBe(96)
  const { pictures, prompts, trained_loss, exported_loss } = result.check
  expect([pictures, prompts, exported_loss]).toEqual([2, { checked: 2, matching: 2 }, trained_loss])
  const card = readFileSync(result.card, 'utf8')
  expect(card).toContain('llama-mtmd-cli -m eyes.gguf --lora tuned.gguf --mmproj mmproj-tuned.gguf')
  expect(card).toContain('llama-server -m eyes.gguf --lora tuned.gguf --mmproj mmproj-tuned.gguf')
  expect(card).not.toContain(tmpdir())
  await app.call('settings.removeExport', { name: 'tuned.gguf' })
  expect(readdirSync(app.home.exports)).toEqual([])
})

test('an export whose mmproj has wrong weights fails, and leaves nothing', async () => {
  using _damage = vi.spyOn(exportedMmproj, 'writeMmproj').mockImplementation(async ({ path }, out) => {
    const { offset, bytes } = (await readGguf(path)).tensors.get('v.blk.1.attn_v.weight')!
    writeFileSync(out, readFileSync(path).fill(0, offset, offset + bytes))
  })
  expect((await failureOf(app.call('exports.create', { run, format: 'merged' }))).code).toBe('export_mismatch')
  expect(readdirSync(app.home.exports)).toEqual([])
})

test('the run keeps its mmproj from being replaced or written over, and refuses another', async () => {
  const other = await alterGguf(mmproj, join(app.folder, 'other.bin'), { 'general.name': text('other') })
  expect((await failureOf(app.call('models.add', { source: id, mmproj: other }))).code).toBe('in_use')
  expect((await failureOf(app.call('exports.create', { run, out: mmproj, overwrite: true }))).code).toBe('in_use')
  rmSync(mmproj)
  expect((await failureOf(app.call('exports.create', { run }))).message).toContain('is missing')
  copyFileSync(other, mmproj)
  expect((await failureOf(app.call('exports.create', { run }))).message).toContain(`The run ${run} needs`)
  copyFileSync(tiny.mmproj, mmproj)
})

test('a run whose pictures and features have gone is still exported, with a warning', async () => {
  const { clutter } = await app.call('settings.show', {})
  expect(clutter.features).toBeGreaterThan(0)
  expect(await resultOf(app.home.root, 'settings', 'clean', '--also', 'features')).toMatchObject({
    freed: clutter.features,
  })
  renameSync(photos, `${photos}-moved`)
  const result = await app.call('exports.create', { run, format: 'peft' })
  expect(result.warning).toContain('checked without pictures')
  expect([result.mmproj, existsSync(result.mmproj!)]).toEqual([join(result.path, 'mmproj.gguf'), true])
  expect(result.command).toContain('size={"longest_edge":96}')
})

test('the prompt check finds a template that loses a picture', async () => {
  const messages = [
    { role: 'user' as const, content: 'What?', pictures: [await writePicture(join(app.folder, 'a.png'))] },
  ]
  using tokenizer = openTokenizer(model)
  async function differenceOf(image_size: number, change = (template: string) => template) {
    const vision = { ...tiny.vision, image_size }
    using vocabulary = await openVocabulary(model, { vision })
    const expected = { chat: { messages }, tokens: new ChatFormat(vocabulary).prompt({ messages }) }
    return comparePrompts(change(vocabulary.template!), tokenizer, [expected], vision).difference
  }
  expect([await differenceOf(48), await differenceOf(96)]).toEqual([undefined, undefined])
  expect(await differenceOf(96, (template) => template.replace("message['content']", "'What?'"))).toContain('0 of 1')
})

test("only at one tile does SmolVLM's PEFT export need a way around transformers' processor", () => {
  const seen = [48, 49].map((image_size) => {
    const vision = { ...tiny.vision, image_size }
    const command = peftCommand('adapter', { base: 'base', textModule: undefined, vision })
    return [command.includes('; inputs_of = '), processorOf(vision).difference]
  })
  expect(seen).toEqual([
    [true, expect.stringContaining('inputs_of(')],
    [false, undefined],
  ])
})
