/** Finding models in other programs' folders, and on the hub. */
import { createHash } from 'node:crypto'
import { cpSync, mkdirSync, readFileSync, renameSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { afterEach, expect, test, vi } from 'vitest'
import { writeGguf } from '../../../src-main/formats/gguf'
import { parseHubName } from '../../../src-main/hub/source'
import { openTestApp, type TestApp } from '../../support/app'
import { runCli } from '../../support/cli'
import { StandInHub } from '../../support/hub'
import { splitGguf } from '../../support/model-files'
import { tinyModel } from '../../support/models'

afterEach(() => vi.unstubAllEnvs())

/** Points the user's home at the test's folder. Returns a function that gives a path there, and creates its parents. */
function atHome({ folder }: TestApp) {
  for (const name of ['HOME', 'USERPROFILE']) vi.stubEnv(name, folder)
  for (const name of ['HF_HUB_CACHE', 'HF_HOME', 'XDG_CACHE_HOME']) vi.stubEnv(name, '')
  vi.stubEnv('OLLAMA_MODELS', join(folder, 'ollama'))
  return (path: string) => (mkdirSync(dirname(join(folder, path)), { recursive: true }), join(folder, path))
}

test('what Ollama, LM Studio and the cache hold is offered, marked, and used in place', async () => {
  await using app = openTestApp()
  const place = atHome(app)
  const hash = createHash('sha256')
    .update(readFileSync(await tinyModel()))
    .digest('hex')
  const blob = place(`ollama/blobs/sha256-${hash}`)
  cpSync(await tinyModel(), blob)
  const layers = [{ mediaType: 'application/vnd.ollama.image.model', digest: `sha256:${hash}` }]
  writeFileSync(place('ollama/manifests/registry.ollama.ai/library/tiny/1b'), JSON.stringify({ layers }))
  writeFileSync(place('ollama/manifests/registry.ollama.ai/library/tiny/cut'), '{"layers": [')
  const architecture = { 'general.architecture': { type: 'string', value: 'gemma9' } } as const
  await writeGguf(place('.lmstudio/models/a/b/gemma-next.gguf'), architecture, [])
  writeFileSync(place('.lmstudio/models/a/b/mmproj-f16.gguf'), 'no model')
  cpSync(await tinyModel('q8_0'), place('.cache/huggingface/hub/models--a--b/blobs/1'))
  for (const commit of ['x', 'y'])
    symlinkSync('../../blobs/1', place(`.cache/huggingface/hub/models--a--b/snapshots/${commit}/cached.gguf`))

  expect((await app.call('models.elsewhere', {})).offers).toMatchObject([
    { name: 'cached', place: 'Hugging Face cache', problem: null, fits: true },
    { name: 'gemma-next', place: 'LM Studio', problem: expect.stringContaining('"gemma9"'), nearest: {} },
    { name: 'tiny:1b', place: 'Ollama', source: blob, problem: null },
  ])
  expect(await app.call('models.add', { source: blob })).toMatchObject({ name: 'tiny:1b', path: blob, managed: false })
  expect((await app.call('models.elsewhere', {})).offers).toHaveLength(2)
})

test('a split model in the cache is offered once with its whole size, and a part that it lacks is named', async () => {
  await using app = openTestApp()
  const place = atHome(app)
  const repository = '.cache/huggingface/hub/models--a--b'
  const parts = await splitGguf(await tinyModel('q4_0'), join(app.folder, 'big'))
  const bytes = parts.reduce((sum, part) => sum + statSync(part).size, 0)
  const links = parts.map((part, index) => {
    renameSync(part, place(`${repository}/blobs/${index}`))
    symlinkSync(`../../../blobs/${index}`, place(`${repository}/snapshots/x/Q4_0/${basename(part)}`))
    return place(`${repository}/snapshots/x/Q4_0/${basename(part)}`)
  })
  const offers = async () => (await app.call('models.elsewhere', {})).offers
  expect(await offers()).toMatchObject([{ name: 'big', source: links[0], bytes, parameters: 209_384, problem: null }])
  const { id } = await app.call('models.add', { source: links[1]! })
  expect(await offers()).toEqual([])

  await app.call('models.remove', { model: id })
  rmSync(place(`${repository}/blobs/1`))
  expect(await offers()).toMatchObject([
    { problem: 'The part big-00002-of-00002.gguf of this split model is missing.' },
  ])
})

test('the catalogue has hub repositories for each size of computer, and marks those that have been run', async () => {
  await using app = openTestApp()
  atHome(app)
  const { entries } = await app.call('models.catalogue', {})
  for (const { source, memory_bytes, computer_gb } of entries) {
    expect(parseHubName(source)?.repository.name).toBe(source)
    expect(memory_bytes).toBeLessThan(computer_gb * 2 ** 30)
  }
  expect(new Set(entries.map(({ computer_gb }) => computer_gb))).toEqual(new Set([4, 8, 16, 32]))

  const lines = (await runCli(app.home.root, ['model', 'find'])).stdout.split('\n')
  const marked = lines.filter((line) => line.includes('Catalogue *')).map((line) => line.trim().split(' ').at(-1))
  expect(marked).toEqual(entries.filter(({ real_weights }) => real_weights).map(({ source }) => source))
  expect(marked).toContain('ibm-granite/granite-4.0-350m')
})

test('a file that moves is found again by its hash, and never by its size alone', async () => {
  await using app = openTestApp()
  const place = atHome(app)
  cpSync(await tinyModel(), place('mine/model.gguf'))
  const { id } = await app.call('models.add', { source: place('mine/model.gguf') })
  writeFileSync(place('mine/other.gguf'), readFileSync(await tinyModel()).fill(1, 20_000, 20_100))
  renameSync(place('mine/model.gguf'), place('away.gguf'))
  await expect(app.call('models.add', { source: id })).rejects.toMatchObject({ code: 'not_found' })

  const moved = place('.lmstudio/models/a/b/renamed.gguf')
  renameSync(place('away.gguf'), moved)
  expect(await app.call('models.add', { source: id })).toMatchObject({ id, path: moved })
})

test('a search marks what cannot be trained, and names the nearest that can', async () => {
  await using app = openTestApp()
  await using hub = await StandInHub.start()
  vi.stubEnv('HF_ENDPOINT', hub.url)
  await expect(app.call('models.search', { query: 'a' })).rejects.toMatchObject({ code: 'network' })
  hub.searchable = [
    { id: 'a/good-GGUF', gguf: { architecture: 'qwen3', total: 6e8 }, tags: ['license:mit'] },
    { id: 'a/gemma-next', config: { model_type: 'gemma9' }, safetensors: { total: 1e9 } },
    { id: 'a/packed', config: { model_type: 'llama', quantization_config: { bits: 4 } }, safetensors: { total: 1e8 } },
    { id: 'a/vast', config: { model_type: 'qwen3_moe' }, safetensors: { total: 1e14 } },
    { id: 'a/sees', config: { model_type: 'gemma3' }, safetensors: { total: 4e9 } },
    { id: 'a/oss', config: { model_type: 'gpt_oss', quantization_config: { quant_method: 'mxfp4' } }, safetensors: {} },
    { id: 'a/../../etc' },
    { id: 'b/other' },
  ]
  expect((await app.call('models.search', { query: 'a/' })).offers).toMatchObject([
    { source: 'a/good-GGUF', problem: null, licence: 'mit', fits: true },
    { problem: expect.stringContaining('gemma9'), nearest: { name: 'Gemma 3 1B' } },
    { problem: expect.stringContaining('quantized'), nearest: { name: 'SmolLM2 135M Instruct' } },
    { problem: null, fits: false },
    { source: 'a/sees', problem: null },
    { source: 'a/oss', problem: null },
  ])
  expect(hub.transfers).toEqual([])
})
