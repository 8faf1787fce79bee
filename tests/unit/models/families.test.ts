import { join } from 'node:path'
import { expect, test } from 'vitest'
import { readGguf } from '../../../src-main/formats/gguf'
import { planConversion } from '../../../src-main/models/convert/plan-conversion'
import { trainableArchitectures } from '../../../src-main/models/families/registry'
import { checkTrainable } from '../../../src-main/models/supported'
import { temporaryFolder } from '../../support/app'
import { alterGguf, failureOf, ModelFolder } from '../../support/model-files'
import { tinyModel } from '../../support/models'

test.each(trainableArchitectures)('the tiny %s model converts to a file of that architecture', async (architecture) => {
  const gguf = await readGguf(await tinyModel('f32', architecture))
  expect(gguf.string('general.architecture')).toBe(architecture)
})

test.each([
  ['general.architecture', 'gpt2', 'the architecture "gpt2"'],
  ['llama.rope.scaling.type', 'dynamic', '"dynamic" RoPE scaling'],
])('a GGUF file whose %s is %s is refused, with the families to choose from', async (key, value, feature) => {
  using folder = temporaryFolder()
  const path = await alterGguf(await tinyModel(), join(folder.path, 'other.gguf'), { [key]: { type: 'string', value } })
  expect(await failureOf(readGguf(path).then(checkTrainable))).toMatchObject({
    code: 'unsupported_model',
    message: `other.gguf has ${feature}, which Whetstone cannot train.`,
    hint: expect.stringMatching(/^Choose a model of the Llama, Mistral, Qwen.* or [\w-]+ families\.$/),
  })
})

test('a folder of an unknown model type is refused, with the types to choose from', async () => {
  using folder = temporaryFolder()
  const model = new ModelFolder(join(folder.path, 'model')).set('config.json', { model_type: 'gpt2' })
  const { hint } = await failureOf(planConversion(model.path))
  expect(hint).toContain('is llama, mistral, qwen2, qwen3, qwen2_moe, qwen3_moe, qwen2_5_vl_text, ')
})
