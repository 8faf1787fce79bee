import {
  copyFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { beforeEach, describe, expect, test, vi } from 'vitest'
import { sha256OfFile } from '../../../src-main/formats/sha256'
import { familyName } from '../../../src-main/hub/choose-mmproj'
import { text, u32 } from '../../../src-main/models/convert/plan'
import { requireMmproj, resolveModel } from '../../../src-main/services/models/resolve'
import { openTestApp, type TestApp } from '../../support/app'
import { filesOf, StandInHub } from '../../support/hub'
import { alterGguf, failureOf } from '../../support/model-files'
import { tinyModel } from '../../support/models'
import { TINY_SMOLVLM, tinyVision } from '../../support/vision'

const tiny = await tinyVision()

let app: TestApp
beforeEach(() => {
  app = openTestApp()
  return () => {
    vi.unstubAllEnvs()
    return app.close()
  }
})

const add = (source: string, mmproj?: string) => app.call('models.add', { source, mmproj })

function place(source: string, name: string): string {
  const path = join(app.folder, name)
  mkdirSync(dirname(path), { recursive: true })
  copyFileSync(source, path)
  return path
}

/** A file that fits whatever its source fits, and has another hash. */
const twin = (source: string, name: string) => alterGguf(source, join(app.folder, name), { 'general.name': text(name) })

/** Makes the models' rows as a release without pictures left them. */
const forgetMmprojs = () => app.context.db.exec('UPDATE models SET mmproj = NULL, mmproj_note = NULL')

test.each([
  ['google_gemma-3-4b-it-Q4_K_M.gguf', 'mmproj-google_gemma-3-4b-it-bf16.gguf', 'googlegemma34bit'],
  ['Qwen3.5-2B-UD-Q4_K_XL.gguf', 'Qwen3.5-2B.mmproj-Q8_0.gguf', 'qwen352b'],
  ['Eyes.i1-IQ3_XXS-00001-of-00002.gguf', 'eyes_mmproj_fp16.gguf', 'eyes'],
  ['ggml-model-Q4_0.gguf', 'mmproj-model-f16.gguf', ''],
])('%s and %s bear one name', (model, mmproj, name) => expect([model, mmproj].map(familyName)).toEqual([name, name]))

describe('a GGUF file', () => {
  test('takes the mmproj that bears its name, among others that fit, and uses it in place', async () => {
    const [first, second] = [place(tiny.model, 'cats-Q8_0.gguf'), await twin(tiny.model, 'dogs-Q8_0.gguf')]
    for (const name of ['mmproj-cats-Q8_0.gguf', 'mmproj-cats-f16.gguf', 'mmproj-dogs-f16.gguf', 'mmproj-F16.gguf'])
      await twin(tiny.mmproj, name)
    const [cats, dogs] = [await add(first), await add(second)]
    expect([cats, dogs].map(({ mmproj }) => basename(mmproj!.path))).toEqual([
      'mmproj-cats-f16.gguf',
      'mmproj-dogs-f16.gguf',
    ])
    expect(cats.mmproj).toMatchObject({ type: 'idefics3', sha256: await sha256OfFile(cats.mmproj!.path) })
    await app.call('models.remove', { model: cats.id })
    expect(existsSync(cats.mmproj!.path)).toBe(true)
  })

  test('takes one without a name only if that fits no other model in the folder', async () => {
    const [path, mmproj] = [place(tiny.model, 'cats-Q8_0.gguf'), place(tiny.mmproj, 'mmproj-model-f16.gguf')]
    await twin(tiny.model, 'cats-Q4_0.gguf')
    const textOnly = await add(place(await tinyModel(), 'words.gguf'))
    expect([textOnly.mmproj, textOnly.mmproj_note]).toEqual([undefined, undefined])
    expect((await add(path)).mmproj!.path).toBe(mmproj)

    const dogs = await add(await twin(tiny.model, 'dogs.gguf'))
    expect(dogs.mmproj).toBeUndefined()
    expect(dogs.mmproj_note).toMatch(/fits both this model and cats.*model add dogs\S+ --mmproj/)
    const named = await add(dogs.id, mmproj)
    expect([named.mmproj!.path, named.mmproj_note]).toEqual([mmproj, undefined])
  })

  test("leaves one that bears another model's name, and says so when pictures need it", async () => {
    place(tiny.mmproj, 'mmproj-dogs.gguf')
    const model = await add(place(tiny.model, 'cats.gguf'))
    expect(await failureOf(requireMmproj(app.context, model))).toMatchObject({
      code: 'no_mmproj',
      message: 'cats cannot read pictures. mmproj-dogs.gguf fits this model, but is named for another.',
    })
  })

  test('stays usable for text beside an encoder that cannot be run', async () => {
    await alterGguf(tiny.mmproj, join(app.folder, 'mmproj-cats.gguf'), { 'clip.projector_type': text('pixtral') })
    const model = await add(place(tiny.model, 'cats.gguf'))
    expect([model.mmproj, model.mmproj_note]).toEqual([undefined, expect.stringContaining('"pixtral"')])
  })

  test('refuses a named file that is no mmproj or does not fit, and an mmproj as the model', async () => {
    const narrow = await alterGguf(tiny.model, join(app.folder, 'a.gguf'), { 'llama.embedding_length': u32(8) })
    const qwen = await tinyVision('qwen25vl')
    const messageOf = async (source: string, mmproj?: string) => (await failureOf(add(source, mmproj))).message
    expect(await messageOf(tiny.model, narrow)).toContain("not a model's picture encoder")
    expect(await messageOf(tiny.model, qwen.mmproj)).toContain('architecture is "llama"')
    expect(await messageOf(await tinyModel(), tiny.mmproj)).toMatch(/embeddings of \d+ values|no token <fake/)
    expect(await messageOf(tiny.mmproj)).toContain('not a model')
  })

  test('of an earlier release gains its mmproj when it is added again or pictures need it, and not for text', async () => {
    const { id } = await add(tiny.model)
    forgetMmprojs()
    const model = await resolveModel(app.context, tiny.model)
    expect(model.mmproj).toBeUndefined()
    expect((await requireMmproj(app.context, model)).mmproj!.path).toBe(tiny.mmproj)
    forgetMmprojs()
    expect(await add(tiny.model)).toMatchObject({ id, mmproj: { path: tiny.mmproj } })
  })

  test('follows an mmproj that is renamed or moves with it, and reads only text while that has changed', async () => {
    const mmproj = place(tiny.mmproj, 'old/mmproj.gguf')
    const { id } = await add(place(tiny.model, 'old/cats.gguf'))
    renameSync(mmproj, join(app.folder, 'old/eyes.bin'))
    expect((await resolveModel(app.context, id)).mmproj!.path).toBe(join(app.folder, 'old/eyes.bin'))
    renameSync(join(app.folder, 'old'), join(app.folder, 'new'))
    const moved = join(app.folder, 'new/eyes.bin')
    expect(await add(join(app.folder, 'new/cats.gguf'))).toMatchObject({ id, mmproj: { path: moved } })

    writeFileSync(moved, readFileSync(moved).fill(1, readFileSync(moved).length - 64))
    const changed = await resolveModel(app.context, id)
    expect([changed.mmproj, changed.mmproj_note]).toEqual([undefined, expect.stringContaining('has changed')])
    expect((await failureOf(requireMmproj(app.context, changed))).message).toContain('has changed')
    copyFileSync(tiny.mmproj, moved)
    expect((await resolveModel(app.context, id)).mmproj!.path).toBe(moved)
    rmSync(moved)
    expect((await app.call('models.list', {})).models[0]!.mmproj_note).toContain('is missing')
  })

  test("in Ollama's store takes the projector of its manifest", async () => {
    const digests = [await sha256OfFile(tiny.model), tiny.vision.sha256]
    const [model, projector] = [tiny.model, tiny.mmproj].map((file, at) => place(file, `blobs/sha256-${digests[at]}`))
    const layers = ['model', 'projector'].map((type, at) => ({
      mediaType: `application/vnd.ollama.image.${type}`,
      digest: `sha256:${digests[at]}`,
    }))
    writeFileSync(place(tiny.model, 'manifests/host/library/eyes/latest'), JSON.stringify({ layers }))
    vi.stubEnv('OLLAMA_MODELS', app.folder)
    const { offers } = await app.call('models.elsewhere', {})
    expect(offers.find(({ name }) => name === 'eyes:latest')).toMatchObject({ vision: true })
    expect((await add(model!)).mmproj!.path).toBe(projector)
  })

  test('that holds its encoder, as some of Ollama do, says where to get pictures', async () => {
    const added = { 'v.post_layernorm.weight': 8 }
    const model = await add(await alterGguf(tiny.model, join(app.folder, 'joined.gguf'), {}, { added }))
    expect(model.mmproj_note).toMatch(/form of its own.*from the hub/)
  })
})

describe('the hub', () => {
  let hub: StandInHub
  beforeEach(async () => {
    const [model, mmproj] = [readFileSync(tiny.model), readFileSync(tiny.mmproj)]
    const other = readFileSync(await twin(tiny.model, 'other.gguf'))
    hub = await StandInHub.start({
      'org/eyes': filesOf(TINY_SMOLVLM),
      'org/eyes-GGUF': {
        'eyes-Q8_0.gguf': model,
        'eyes-Q4_0.gguf': other,
        'mmproj-F32.gguf': Buffer.from('unread'),
        'mmproj-F16.gguf': mmproj,
      },
      'org/many-GGUF': { 'cats-Q8_0.gguf': model, 'dogs-Q4_0.gguf': other, 'mmproj-F16.gguf': mmproj },
    })
    vi.stubEnv('HF_ENDPOINT', hub.url)
    vi.stubEnv('HF_TOKEN', '')
    return () => hub[Symbol.asyncDispose]()
  })

  test("gives a GGUF repository's mmproj once for all its quantizations, and it goes with the last of them", async () => {
    const first = await add('org/eyes-GGUF:Q8_0')
    expect(first.mmproj).toMatchObject({ sha256: tiny.vision.sha256 })
    hub.requests.length = 0
    const second = await add('org/eyes-GGUF:Q4_0')
    expect(second.mmproj).toEqual(first.mmproj)
    expect(hub.requests.filter(({ file }) => file?.includes('mmproj'))).toEqual([])
    await app.call('models.remove', { model: first.id })
    expect(existsSync(first.mmproj!.path)).toBe(true)
    await app.call('models.remove', { model: second.id })
    expect(readdirSync(app.home.models)).toEqual([])
  })

  test('does not guess in a repository of several models', async () => {
    expect((await add('org/many-GGUF:Q8_0')).mmproj_note).toContain('several models')
  })

  test("converts both files, and an earlier release's model gains the second without being converted again", async () => {
    const model = await app.call('models.add', { source: 'org/eyes', quant: 'f32' })
    expect(model.mmproj).toMatchObject({ type: 'idefics3', settings: tiny.vision.settings })
    forgetMmprojs()
    for (const path of [model.mmproj!.path, app.home.downloads]) rmSync(path, { recursive: true })
    hub.requests.length = 0
    const old = await resolveModel(app.context, 'org/eyes')
    expect([old.mmproj, hub.requests]).toEqual([undefined, []])
    expect(await requireMmproj(app.context, old)).toEqual(model)
  })
})

test('a folder whose encoder cannot be converted is added for text, with a note', async () => {
  const folder = join(app.folder, 'eyes')
  cpSync(TINY_SMOLVLM, folder, { recursive: true, filter: (path) => !path.includes('processor') })
  const model = await app.call('models.add', { source: folder, quant: 'f32' })
  expect([model.mmproj, model.mmproj_note]).toEqual([undefined, expect.stringContaining('preprocessor_config.json')])
  cpSync(TINY_SMOLVLM, folder, { recursive: true })
  const complete = await add(model.id)
  expect([dirname(complete.mmproj!.path), complete.mmproj_note]).toEqual([app.home.models, undefined])
})
