import { copyFileSync, existsSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { beforeEach, describe, expect, test } from 'vitest'
import { openApp } from '../../../src-main/api/app'
import type { Model, Quant } from '../../../src-main/contract/model'
import { parseRecipe } from '../../../src-main/contract/recipe-rules'
import { readGguf, readTensor } from '../../../src-main/formats/gguf'
import { sha256OfFile } from '../../../src-main/formats/sha256'
import { f32, u32 } from '../../../src-main/models/convert/plan'
import { startJob } from '../../../src-main/services/models/job'
import { register } from '../../../src-main/services/models/library'
import { resolveModel, resolveModelToTrain } from '../../../src-main/services/models/resolve'
import { deleteRun, insertRun, updateRun } from '../../../src-main/store/runs'
import { openTestApp, type TestApp } from '../../support/app'
import { alterGguf, failureOf, ModelFolder, splitGguf } from '../../support/model-files'
import { TINY_LLAMA, tinyModel } from '../../support/models'

let app: TestApp
/** A Q4_0 file that belongs to the user, and that Whetstone did not make. */
let own: string
beforeEach(async () => {
  app = openTestApp()
  own = join(app.folder, 'My Model.gguf')
  copyFileSync(await tinyModel('q4_0'), own)
  return app.close
})

const add = (source: string, quant?: Quant) => app.call('models.add', { source, quant })
const remove = (model: string) => app.call('models.remove', { model })
const listed = async () => (await app.call('models.list', {})).models
const stored = () => readdirSync(app.home.models)

function recordRun(model: Model): void {
  const recipe = parseRecipe({ model: model.id, data: 'data.jsonl' })
  insertRun(app.context.db, {
    run: 'earlier',
    name: 'Earlier',
    status: 'queued',
    recipe,
    model,
    data: null,
    warnings: [],
  })
  updateRun(app.context.db, 'earlier', { status: 'finished', checkpoint: 1 })
}

describe("a person's own GGUF", () => {
  test('is used in place, added once, and never deleted', async () => {
    const sha256 = await sha256OfFile(own)
    const model = await add(own)
    expect(model).toMatchObject({ path: own, managed: false, architecture: 'llama', quant: 'q4_0', sha256 })
    expect(model.id).toBe(`my-model-q4_0-${sha256.slice(0, 6)}`)
    for (const reference of [own, model.id]) expect(await resolveModel(app.context, reference)).toEqual(model)
    expect(await listed()).toEqual([model])
    expect(stored()).toEqual([])
    await remove(model.id)
    expect(await listed()).toEqual([])
    expect(await sha256OfFile(own)).toBe(sha256)
  })

  test('keeps its id when it is moved', async () => {
    const { id } = await add(own)
    const moved = join(app.home.exports, 'moved.gguf')
    renameSync(own, moved)
    expect((await failureOf(resolveModel(app.context, id))).hint).toContain('add it from its new place')
    expect(await add(moved)).toMatchObject({ id, path: moved })
  })

  test('is not taken for the same model once a byte has changed', async () => {
    const model = await add(own)
    recordRun(model)
    const original = readFileSync(own)
    writeFileSync(own, original.with(-100, original.at(-100)! ^ 1))
    expect((await failureOf(resolveModel(app.context, model.id))).message).toContain('has changed since it was added')
    expect((await add(own)).id).not.toBe(model.id)
    writeFileSync(own, original)
    expect(await resolveModel(app.context, model.id)).toEqual(model)
  })

  test('takes the name in its header when its file is named by a hash, as in Ollama', async () => {
    const blob = join(app.folder, `sha256-${await sha256OfFile(own)}`)
    renameSync(own, blob)
    expect(await add(blob)).toMatchObject({ name: 'tiny-llama', path: blob })
  })

  test('is quantized to a copy when asked, unless it is quantized already', async () => {
    const copy = await add(await tinyModel(), 'q8_0')
    expect(copy).toMatchObject({ managed: true, quant: 'q8_0' })
    expect(await add(await tinyModel(), 'q8_0')).toEqual(copy)
    expect(await add(await tinyModel())).toMatchObject({ managed: false, quant: 'f32' })
    expect((await failureOf(add(own, 'q8_0'))).message).toContain('already quantized (q4_0)')
  })

  test('is joined when it is split, whichever part is named', async () => {
    const [first, second] = await splitGguf(own, join(app.folder, 'split'))
    const model = await add(second)
    expect(model).toMatchObject({ name: 'split', managed: true, sha256: await sha256OfFile(own) })
    expect(await add(first)).toEqual(model)
    await remove(model.id)
    rmSync(second)
    expect((await failureOf(add(first))).message).toContain('00002-of-00002.gguf of this split model is missing')
  })

  test('is not joined from the parts of two models', async () => {
    const [first, second] = await splitGguf(own, join(app.folder, 'split'))
    const [, other] = await splitGguf(await tinyModel('f32', 'qwen3'), join(app.folder, 'other'))
    renameSync(other, second)
    expect((await failureOf(add(first))).message).toContain('are not the parts of one model')
  })

  const withText = (key: string, value: string) => async () => {
    await alterGguf(await tinyModel(), own, { [key]: { type: 'string', value } })
  }
  test.each<[string, string, () => unknown]>([
    ['is cut off', 'bad_model', () => writeFileSync(own, readFileSync(own).subarray(0, 50_000))],
    ['is empty', 'empty_file', () => writeFileSync(own, '')],
    ['does not exist', 'not_found', () => rmSync(own)],
    ['the architecture "mamba"', 'unsupported_model', withText('general.architecture', 'mamba')],
    ['"dynamic" RoPE scaling', 'unsupported_model', withText('llama.rope.scaling.type', 'dynamic')],
    ['encoder of pictures or sound', 'bad_model', withText('general.architecture', 'clip')],
    ['is an adapter', 'bad_model', withText('general.type', 'adapter')],
  ])('is refused, with nothing stored: %s', async (words, code, spoil) => {
    await spoil()
    const failure = await failureOf(add(own))
    expect(failure.message).toContain(words)
    expect(failure.code).toBe(code)
    expect([await listed(), stored()]).toEqual([[], []])
  })
})

describe('a Hugging Face folder', () => {
  test('becomes Q4_K_M by default, and is converted once for two hosts', async () => {
    const other = openApp({ home: app.home.root })
    const labels: string[] = []
    const onUpdate = ({ label, done }: { label: string; done: number }) => done === 1 && labels.push(label)
    const adding = [app, other].map((host) => host.call('models.add', { source: TINY_LLAMA }, { onUpdate }))
    const [first, second] = await Promise.all(adding).finally(other.close)
    expect(first).toMatchObject({ managed: true, quant: 'q4_k_m', parameters: 209_384, context_length: 512 })
    expect(second).toEqual(first)
    expect(labels).toEqual(['Converting', 'Quantizing'])
    expect(stored()).toEqual([`${first!.id}.gguf`])
  })

  test('resolves to the quantization that is there, and without the folder', async () => {
    const { path } = new ModelFolder(join(app.folder, 'folder'))
    const model = await add(path, 'f32')
    expect(await resolveModel(app.context, path)).toEqual(model)
    rmSync(path, { recursive: true })
    expect(await resolveModel(app.context, path)).toEqual(model)
  })

  test('is converted again once it has changed', async () => {
    const folder = new ModelFolder(join(app.folder, 'folder'))
    const before = await add(folder.path, 'f32')
    folder.write('chat_template.jinja', '{{ messages[0].content }}')
    expect((await resolveModel(app.context, folder.path, { quant: 'f32' })).sha256).not.toBe(before.sha256)
  })

  test('gets its id back when its converted file was lost', async () => {
    const model = await add(TINY_LLAMA, 'q4_0')
    rmSync(model.path)
    expect((await failureOf(resolveModel(app.context, model.id))).hint).toContain(`Add ${TINY_LLAMA} again`)
    expect(await add(TINY_LLAMA, 'q4_0')).toEqual(model)
  })

  test('leaves nothing when it is cancelled or its converter is killed, and can be added afterwards', async () => {
    const controller = new AbortController()
    const cancelling = { signal: controller.signal, onUpdate: () => controller.abort() }
    expect((await failureOf(app.call('models.add', { source: TINY_LLAMA }, cancelling))).code).toBe('cancelled')
    const killed = failureOf(add(TINY_LLAMA))
    await expect.poll(() => app.context.supervisor.pids('converter'), { interval: 1 }).toHaveLength(1)
    process.kill(app.context.supervisor.pids('converter')[0]!, 'SIGKILL')
    expect((await killed).code).toBe('worker_died')
    expect([await listed(), stored()]).toEqual([[], []])
    expect((await add(TINY_LLAMA)).quant).toBe('q4_k_m')
  })

  test('has its converted file deleted on removal, but not while a run needs it', async () => {
    const model = await add(TINY_LLAMA, 'f32')
    recordRun(model)
    expect((await failureOf(remove(model.id))).code).toBe('in_use')
    expect(existsSync(model.path)).toBe(true)
    deleteRun(app.context.db, 'earlier')
    await remove(TINY_LLAMA)
    expect([await listed(), stored()]).toEqual([[], []])
  })
})

describe("Gemma 3 with Ollama's keys", () => {
  async function ollamasFile(contextLength: number) {
    return alterGguf(await tinyModel('q4_0', 'gemma3'), join(app.folder, 'gemma3.gguf'), {
      'gemma3.context_length': u32(contextLength),
      'gemma3.rope.freq_base': undefined,
      'gemma3.rope.freq_base_swa': undefined,
      'gemma3.rope.scaling.type': undefined,
      'gemma3.rope.scaling.factor': undefined,
      'gemma3.rope.global.freq_base': f32(1e6),
      'gemma3.rope.local.freq_base': f32(100),
    })
  }

  test.each([
    { contextLength: 32_768, factor: undefined },
    { contextLength: 131_072, factor: 8 },
  ])("is trained with its publisher's RoPE, at a context of $contextLength", async ({ contextLength, factor }) => {
    const path = await ollamasFile(contextLength)
    const sha256 = await sha256OfFile(path)
    const model = await add(path)
    const copy = await readGguf(model.path)
    const rope = ['freq_base', 'freq_base_swa', 'scaling.factor'].map((key) => copy.number(`gemma3.rope.${key}`))
    expect(rope).toEqual([1e6, 100, factor])
    const tensor = 'blk.0.attn_q.weight'
    expect(await readTensor(copy, tensor)).toEqual(await readTensor(await readGguf(path), tensor))
    expect(await add(path)).toEqual(model)
    expect(await sha256OfFile(path)).toBe(sha256)
  })

  test('stays in place for the runs of an earlier release, while a new run gets the copy', async () => {
    const path = await ollamasFile(32_768)
    const origin = { name: 'gemma3', source: path, source_stamp: '' }
    const { id } = await register(startJob(app.context, {}), path, origin, false)
    expect((await resolveModel(app.context, id)).path).toBe(path)
    const toTrain = await resolveModelToTrain(app.context, id, {})
    expect((await readGguf(toTrain.path)).number('gemma3.rope.freq_base')).toBe(1e6)
  })

  test("is used in place if it has llama.cpp's keys", async () => {
    const path = await tinyModel('q4_0', 'gemma3')
    expect(await add(path)).toMatchObject({ path, managed: false })
  })
})
