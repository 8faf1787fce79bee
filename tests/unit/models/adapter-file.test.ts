import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { gguf as readWithHubLibrary } from '@huggingface/gguf'
import { afterAll, expect, test, vi } from 'vitest'
import { parseRecipe } from '../../../src-main/contract/recipe-rules'
import type { Adapter } from '../../../src-main/models/adapters/adapter'
import * as adapterFile from '../../../src-main/models/adapters/adapter-file'
import { LanguageModel } from '../../../src-main/models/language-model'
import { writeTokenFile } from '../../../src-main/tokenization/token-file'
import { exportTrained } from '../../../src-main/training/jobs/export'
import { temporaryFolder } from '../../support/app'
import { portablePath, randomAdapter, randomExamples } from '../../support/engine'
import { alterGguf, failureOf } from '../../support/model-files'
import { tinyModel } from '../../support/models'

const { readAdapter, writeAdapter } = adapterFile
const folder = temporaryFolder()
const model = await LanguageModel.load(await tinyModel(), portablePath.options)
afterAll(() => [folder, model].forEach((owned) => owned[Symbol.dispose]()))

const adapter = randomAdapter(model)
const [trained, tokens] = [join(folder.path, 'trained.gguf'), join(folder.path, 'rows.tokens')]
await writeAdapter(trained, model, adapter)
await writeTokenFile(tokens, randomExamples(4, 352))

async function exportTo(out: string) {
  const engine = { model: await tinyModel(), device: 'cpu', kernels: 'portable', threads: 1 } as const
  const stage = { engine, recipe: parseRecipe({ model: 'model', data: 'data' }), start: null }
  return exportTrained(
    { ...stage, trained: { tuning: 'lora', path: trained }, tokens, format: 'gguf-lora', out, base: 'tiny' },
    { signal: new AbortController().signal, report() {} },
  )
}

test('an export holds every trained tensor, under the keys and names that llama.cpp reads', async () => {
  const out = join(folder.path, 'export.gguf')
  const check = await exportTo(out)
  expect(check.exported_loss).toBe(check.trained_loss)
  expect(check.trained_loss).not.toBeCloseTo(check.base_loss, 2)
  expect(await readAdapter(out, model)).toEqual(adapter)

  const { metadata, tensorInfos } = await readWithHubLibrary(out, { allowLocalFile: true })
  expect(metadata).toMatchObject({
    'general.type': 'adapter',
    'general.architecture': 'llama',
    'adapter.type': 'lora',
    'adapter.lora.alpha': 8,
  })
  const layers = ['attn_q', 'attn_k', 'attn_v', 'attn_output', 'ffn_gate', 'ffn_up', 'ffn_down']
  const names = [0, 1].flatMap((block) =>
    layers.flatMap((layer) => ['a', 'b'].map((factor) => `blk.${block}.${layer}.weight.lora_${factor}`)),
  )
  expect(tensorInfos.map(({ name }) => name)).toEqual(names)
})

test('an export that loses a tensor fails, and leaves the file that was there', async () => {
  using target = temporaryFolder()
  writeFileSync(join(target.path, 'export.gguf'), 'before')
  using writer = vi.spyOn(adapterFile, 'writeAdapter')
  writer.mockImplementation((path, base, { alpha, layers }) =>
    writeAdapter(path, base, { alpha, layers: new Map([...layers].slice(1)) }),
  )
  expect(await failureOf(exportTo(join(target.path, 'export.gguf')))).toMatchObject({ code: 'export_mismatch' })
  expect(readdirSync(target.path)).toEqual(['export.gguf'])
  expect(readFileSync(join(target.path, 'export.gguf'), 'utf8')).toBe('before')
})

const query = adapter.layers.get('blk.0.attn_q.weight')!
test.each<[string, Adapter['layers']]>([
  ['no place for its tensor blk.2.attn_q', new Map([['blk.2.attn_q.weight', query]])],
  ['where the model needs 4×32', new Map([['blk.0.attn_k.weight', query]])],
  ['not numbers', new Map([['blk.0.attn_q.weight', { ...query, b: query.b.with(3, NaN) }]])],
  ['no tensors', new Map()],
])('an adapter is refused whole: %s', async (fault, layers) => {
  const path = join(folder.path, 'faulty.gguf')
  const shapes = new Map([...layers.keys()].map((name) => [name, model.spec.shapes.get('blk.0.attn_q.weight')!]))
  await writeAdapter(path, { architecture: 'llama', spec: { ...model.spec, shapes } }, { alpha: 8, layers })
  const failure = await failureOf(readAdapter(path, model))
  expect(failure).toMatchObject({ code: 'bad_adapter', message: expect.stringContaining(fault) })
})

test("a model, or another architecture's adapter, is refused", async () => {
  expect((await failureOf(readAdapter(await tinyModel(), model))).message).toContain('not a LoRA adapter')
  const other = { 'general.architecture': { type: 'string', value: 'gemma2' } } as const
  const path = await alterGguf(trained, join(folder.path, 'other.gguf'), other)
  expect((await failureOf(readAdapter(path, model))).message).toContain('"gemma2"')
})
