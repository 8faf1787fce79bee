/** Converting the text part of a checkpoint that also holds encoders of pictures or sound. */
import { join } from 'node:path'
import { beforeEach, expect, test } from 'vitest'
import { readGguf, readTensor } from '../../../src-main/formats/gguf'
import { readSafetensors } from '../../../src-main/formats/safetensors'
import { freshAdapter } from '../../../src-main/models/adapters/adapter'
import { PEFT_FILES, readPeft, writePeft } from '../../../src-main/models/adapters/peft'
import { targetsAmong } from '../../../src-main/models/adapters/targets'
import { weightFiles } from '../../../src-main/models/convert/checkpoint'
import { convert } from '../../../src-main/models/convert/convert'
import { readModelSpec } from '../../../src-main/models/supported'
import { temporaryFolder } from '../../support/app'
import { failureOf, ModelFolder } from '../../support/model-files'
import { tinyModel } from '../../support/models'

let scratch: string
beforeEach(() => {
  const folder = temporaryFolder()
  scratch = folder.path
  return () => folder[Symbol.dispose]()
})

async function converted({ path }: ModelFolder) {
  const out = join(scratch, 'text.gguf')
  await convert({ source: path, quant: 'f32', out, threads: 1 })
  return readGguf(out)
}

const smolVlm = (encoder = 'model.vision_model.norm.weight') =>
  new ModelFolder(join(scratch, 'model')).wrap(
    'idefics3',
    'Idefics3ForConditionalGeneration',
    'model.text_model.',
    encoder,
  )

test.each([
  ['llama', 'Idefics3', 'model.text_model.', 'model.connector.proj.weight', 'model.text_model'],
  ['gemma3', 'Gemma3', 'language_model.model.', 'vision_tower.norm.weight', 'model.language_model'],
  ['mistral3', 'Mistral3', 'model.language_model.', 'model.multi_modal_projector.norm.weight', 'model.language_model'],
])(
  '%s inside %s has the weights that it has alone, and PEFT is told where it is',
  async (name, wrapper, prefix, encoder, root) => {
    const folder = new ModelFolder(join(scratch, 'model'), name)
    const gguf = await converted(
      await folder.wrap(wrapper.toLowerCase(), `${wrapper}ForConditionalGeneration`, prefix, encoder),
    )
    const alone = await readGguf(await tinyModel('f32', name))
    expect([...gguf.tensors.keys()]).toEqual([...alone.tensors.keys()])
    for (const tensor of alone.tensors.keys())
      expect(Buffer.compare(await readTensor(gguf, tensor), await readTensor(alone, tensor)), tensor).toBe(0)
    expect(readModelSpec(alone).hasVision).toBeFalsy()

    const spec = readModelSpec(gguf)
    const adapter = freshAdapter(spec, { rank: 2, alpha: 4, seed: 0, targets: targetsAmong(spec) })
    await writePeft(scratch, spec, adapter, 'tiny')
    const names = (await readSafetensors(join(scratch, PEFT_FILES[1]))).map((tensor) => tensor.name)
    expect(names).toContain(`base_model.model.${root}.layers.0.self_attn.q_proj.lora_A.weight`)
    expect(await readPeft(scratch, spec)).toEqual(adapter)
  },
)

test('a tensor that belongs to no known encoder is refused, and not left out', async () => {
  const folder = await smolVlm('model.cross_attention.weight')
  expect((await failureOf(converted(folder))).message).toContain('model.cross_attention.weight has no place')
})

test('a text part of another architecture is named', async () => {
  const folder = (await smolVlm()).set('config.json', { text_config: { model_type: 'mamba' } })
  expect((await failureOf(converted(folder))).message).toContain('its architecture is "idefics3" around "mamba"')
})

test('a shard that holds only an encoder is not needed', async () => {
  const weight_map = { 'language_model.model.norm.weight': 'a.safetensors', 'vision_tower.weight': 'b.safetensors' }
  const { path } = new ModelFolder(scratch).write('model.safetensors.index.json', JSON.stringify({ weight_map }))
  expect(await weightFiles(path, ['a.safetensors', 'b.safetensors'])).toEqual(['a.safetensors'])
})
