import { readdirSync, readFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import { beforeEach, describe, expect, test, vi } from 'vitest'
import type { Quant } from '../../../src-main/contract/model'
import type { Progress } from '../../../src-main/contract/progress'
import { sha256OfFile } from '../../../src-main/formats/sha256'
import { HubClient } from '../../../src-main/hub/client'
import { download } from '../../../src-main/hub/download'
import { text } from '../../../src-main/models/convert/plan'
import { resolveModel } from '../../../src-main/services/models/resolve'
import { openTestApp, type TestApp } from '../../support/app'
import { runCli } from '../../support/cli'
import { filesOf, StandInHub } from '../../support/hub'
import { alterGguf, failureOf, ModelFolder, splitGguf } from '../../support/model-files'
import { TINY_LLAMA, tinyModel } from '../../support/models'

const FOLDER = 'org/tiny-llama'
const GGUF = 'org/tiny-GGUF'

let app: TestApp
let hub: StandInHub
beforeEach(async () => {
  const gguf = async (quant: Quant) => readFileSync(await tinyModel(quant))
  hub = await StandInHub.start({
    [FOLDER]: { ...filesOf(TINY_LLAMA), 'pytorch_model.bin': Buffer.from('never fetched') },
    [GGUF]: { 'tiny-Q8_0.gguf': await gguf('q8_0'), 'tiny-Q4_K_M.gguf': await gguf('q4_k_m') },
  })
  vi.stubEnv('HF_ENDPOINT', hub.url)
  vi.stubEnv('HF_TOKEN', '')
  app = openTestApp()
  return async () => {
    vi.unstubAllEnvs()
    await Promise.all([app.close(), hub[Symbol.asyncDispose]()])
  }
})

const add = (source: string, quant?: Quant) => app.call('models.add', { source, quant })
const hashOfTiny = async (quant: Quant) => sha256OfFile(await tinyModel(quant))
const downloaded = () =>
  readdirSync(app.home.downloads, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile())

describe('safetensors', () => {
  test('are fetched with progress and converted, and need no network afterwards', async () => {
    const reports: Progress[] = []
    const model = await app.call('models.add', { source: FOLDER }, { onUpdate: (progress) => reports.push(progress) })
    expect(model).toMatchObject({ source: FOLDER, quant: 'q4_k_m', sha256: await hashOfTiny('q4_k_m') })
    const bytes = filesOf(TINY_LLAMA)['model.safetensors']!.length
    expect(reports).toContainEqual({ label: 'Downloading', done: bytes, total: bytes, unit: 'bytes' })
    expect(hub.requests.map(({ file }) => file)).not.toContain('pytorch_model.bin')

    await hub[Symbol.asyncDispose]()
    for (const name of [FOLDER, FOLDER.toUpperCase(), `${hub.url}/${FOLDER}`]) {
      expect(await resolveModel(app.context, name)).toEqual(model)
    }
    expect((await add(FOLDER, 'f32')).sha256).toBe(await hashOfTiny('f32'))
  })

  test('are fetched and converted once for two calls at a time', async () => {
    let conversions = 0
    const onUpdate = ({ label, done }: Progress) => (conversions += Number(label === 'Converting' && done === 1))
    const [first, second] = await Promise.all(
      [1, 2].map(() => app.call('models.add', { source: FOLDER }, { onUpdate })),
    )
    expect(second).toEqual(first)
    expect([hub.transfers.length, conversions]).toEqual([1, 1])
  })

  test('can be in shards', async () => {
    const sharded = await new ModelFolder(join(app.folder, 'sharded')).shard()
    hub.repositories.set(FOLDER, { files: filesOf(sharded.path) })
    expect((await add(FOLDER, 'f32')).sha256).toBe(await hashOfTiny('f32'))
  })

  test('are deleted with the last model that was made from them', async () => {
    const [first, second] = [await add(FOLDER, 'f32'), await add(FOLDER, 'q4_0')]
    expect((await failureOf(app.call('models.remove', { model: FOLDER }))).hint).toContain(second.id)
    await app.call('models.remove', { model: first.id })
    expect(downloaded()).not.toEqual([])
    await app.call('models.remove', { model: FOLDER })
    expect(downloaded()).toEqual([])
  })

  test.each([
    ['config.json', { model_type: 'mamba' }],
    ['tokenizer.json', { pre_tokenizer: { type: 'Whitespace' } }],
  ])('are not fetched when %s cannot be converted', async (name, fields) => {
    const { path } = new ModelFolder(join(app.folder, 'other')).set(name, fields)
    hub.repositories.set(FOLDER, { files: filesOf(path) })
    expect((await failureOf(add(FOLDER))).code).toBe('unsupported_model')
    expect([hub.transfers, downloaded()]).toEqual([[], []])
  })
})

describe('a GGUF file', () => {
  test('is Q4_K_M unless another is named, and needs no network afterwards', async () => {
    const [usual, tagged] = [await add(GGUF), await add(`${GGUF}:Q8_0`)]
    expect([usual.sha256, tagged.sha256]).toEqual([await hashOfTiny('q4_k_m'), await hashOfTiny('q8_0')])
    expect(downloaded()).toEqual([])
    await hub[Symbol.asyncDispose]()
    expect(await add(GGUF)).toEqual(usual)
    expect([await add(GGUF, 'q8_0'), await add(`${GGUF}/tiny-Q8_0.gguf`)]).toEqual([tagged, tagged])
  })

  test('can be in parts, of which any may be named and none may be missing', async () => {
    const [first, second] = await splitGguf(await tinyModel('q4_0'), join(app.folder, 'tiny'))
    const files = {
      'a/tiny-00001-of-00002.gguf': readFileSync(first),
      'a/tiny-00002-of-00002.gguf': readFileSync(second),
    }
    hub.repositories.set(GGUF, { files: Object.fromEntries(Object.entries(files).slice(0, 1)) })
    expect((await failureOf(add(GGUF))).message).toContain('a/tiny-00002-of-00002.gguf of this split model is missing')
    expect(hub.bytesSent).toBe(0)

    hub.repositories.set(GGUF, { files })
    const model = await add(`${GGUF}/a/tiny-00002-of-00002.gguf`)
    expect(model.sha256).toBe(await hashOfTiny('q4_0'))
    expect(await add(GGUF)).toEqual(model)
  })

  test.each([
    ['m-Q4_K_M.gguf', ['m-UD-Q4_K_M.gguf', 'mmproj-m-Q4_K_M.gguf', 'mtp-m-Q4_K_M.gguf']],
    ['m-UD-Q4_K_M.gguf', ['m-Q8_0.gguf', 'imatrix_m.gguf']],
    ['m-MXFP4.gguf', ['m-F16.gguf', 'eagle3-m-Q8_0.gguf']],
  ])('%s is chosen from beside %s', async (wanted, others) => {
    const files = Object.fromEntries(others.map((name) => [name, Buffer.from('never fetched')]))
    hub.repositories.set(GGUF, { files: { ...files, [wanted]: readFileSync(await tinyModel('q4_0')) } })
    expect((await add(GGUF)).source).toBe(`${GGUF}/${wanted}`)
  })

  test('is quantized here when the repository has only an unquantized one', async () => {
    hub.repositories.set(GGUF, { files: { 'tiny.gguf': readFileSync(await tinyModel()) } })
    expect((await add(GGUF, 'q4_0')).sha256).toBe(await hashOfTiny('q4_0'))
    expect((await add(`${GGUF}/tiny.gguf`)).quant).toBe('f32')
  })
})

describe('a model that cannot be trained', () => {
  const HEADER_BYTES = 2 ** 21
  /** A file that is four times as long as the first read of a header. */
  const large = async (architecture: string) =>
    alterGguf(
      await tinyModel(),
      join(app.folder, 'large.gguf'),
      { 'general.architecture': text(architecture) },
      { added: { 'extra.weight': HEADER_BYTES } },
    )

  test.each([
    ['mamba', 'the architecture "mamba"'],
    ['llama', 'a tensor extra.weight'],
    ['clip', 'encoder of pictures or sound'],
  ])('is refused on its header alone: %s', async (architecture, words) => {
    hub.repositories.set(GGUF, { files: { 'other.gguf': readFileSync(await large(architecture)) } })
    expect((await failureOf(add(GGUF))).message).toContain(words)
    expect([hub.bytesSent, downloaded()]).toEqual([HEADER_BYTES, []])
  })

  test('is refused on the header of a later part', async () => {
    const parts = await splitGguf(await large('llama'), join(app.folder, 'other'))
    hub.repositories.set(GGUF, { files: Object.fromEntries(parts.map((path) => [basename(path), readFileSync(path)])) })
    expect(await failureOf(add(GGUF))).toMatchObject({
      message: expect.stringContaining('a tensor extra.weight'),
      nearest: { name: 'SmolLM2 135M Instruct' },
    })
    expect(hub.bytesSent).toBeLessThanOrEqual(2 * HEADER_BYTES)
  })

  test.each([
    ['org/gemma-3n-E4B-it', 'gemma3n', 'Gemma 4 E2B'],
    ['org/Phi-2.7B', 'phi', 'Phi-4 mini'],
    ['org/renamed-1B', 'qwen2_vl', 'Qwen3.5 0.8B'],
    ['org/sizeless', 'mamba', 'SmolLM2 135M Instruct'],
  ])('is refused on its config.json, with the nearest in family and size: %s', async (repository, model_type, name) => {
    const files = filesOf(new ModelFolder(join(app.folder, 'other')).set('config.json', { model_type }).path)
    hub.repositories.set(repository, { files })
    const { message, hint, nearest } = await failureOf(add(repository))
    expect(message).toContain(`its architecture is "${model_type}"`)
    expect(nearest?.name).toBe(name)
    expect(hint.match(/The nearest .*/g)).toEqual([
      `The nearest model that Whetstone can train is ${name} (${nearest?.source}).`,
    ])
    expect(hub.bytesSent).toBe(files['config.json']!.length)
  })

  test('is named with the nearest by the command line', async () => {
    hub.repositories.set(GGUF, { files: { 'other.gguf': readFileSync(await large('mamba')) } })
    const { status, stderr } = await runCli(app.home.root, ['model', 'add', GGUF])
    expect(stderr).toMatch(/"mamba"[^]*can train is SmolLM2 135M Instruct \(HuggingFaceTB/)
    expect([status, hub.bytesSent]).toEqual([2, HEADER_BYTES])
  })
})

describe('a transfer', () => {
  const weights = filesOf(TINY_LLAMA)['model.safetensors']!
  const ranges = () => hub.transfers.map(({ range }) => range)

  /** Downloads the weights alone, with no waits between attempts. */
  async function fetchWeights(report: (progress: Progress) => unknown = () => {}, stallMs = 30_000): Promise<boolean> {
    const signal = new AbortController().signal
    const client = new HubClient({ name: FOLDER, revision: 'main' }, signal, undefined, { stallMs, retryMs: 0 })
    const files = (await client.list()).filter(({ path }) => path === 'model.safetensors')
    await download(client, files, app.folder, report)
    return readFileSync(join(app.folder, 'model.safetensors')).equals(weights)
  }

  test('that is cancelled resumes where it stopped', async () => {
    const controller = new AbortController()
    hub.misbehave = (response, data) => response.write(data.subarray(0, 1000))
    const onUpdate = ({ total }: Progress) => total === weights.length && controller.abort()
    const adding = app.call('models.add', { source: FOLDER }, { signal: controller.signal, onUpdate })
    expect((await failureOf(adding)).code).toBe('cancelled')
    hub.misbehave = undefined
    expect((await add(FOLDER, 'f32')).sha256).toBe(await hashOfTiny('f32'))
    expect(ranges()).toEqual([undefined, 'bytes=1000-'])
  })

  test('that keeps breaking off goes on for as long as it gets further', async () => {
    let drop = () => {}
    hub.misbehave = (response, data) => {
      response.write(data.subarray(0, 50_000))
      drop = () => (data.length > 50_000 ? response.destroy() : response.end())
    }
    expect(await fetchWeights(({ done }) => (done % 50_000 === 0 || done === weights.length) && drop())).toBe(true)
    expect(ranges().slice(0, 5)).toEqual([undefined, ...[1, 2, 3, 4].map((part) => `bytes=${part * 50_000}-`)])
  })

  test('starts over when the server ignores the range', async () => {
    hub.misbehave = (response) =>
      response.writeHead(200).end(hub.transfers.length > 1 ? weights : weights.subarray(0, 9))
    expect(await fetchWeights()).toBe(true)
    expect(ranges()).toEqual([undefined, 'bytes=9-'])
  })

  test.each<[string, (data: Uint8Array) => Uint8Array]>([
    ['a changed byte', (data) => data.with(5000, data[5000]! ^ 1)],
    ['too many bytes', (data) => Buffer.concat([data, data])],
  ])('with %s is discarded, and the next attempt starts afresh', async (_, spoil) => {
    hub.misbehave = (response, data) => response.end(spoil(data))
    expect((await failureOf(fetchWeights())).code).toBe('checksum_mismatch')
    hub.misbehave = undefined
    expect(await fetchWeights()).toBe(true)
    expect(ranges()).toEqual([undefined, undefined])
  })

  test('never resumes into a newer version of the file', async () => {
    hub.misbehave = (response, data) => response.end(data.subarray(0, hub.transfers.length > 1 ? 0 : 1000))
    expect((await failureOf(fetchWeights())).message).toContain('The connection broke')
    hub.misbehave = undefined
    const newer = weights.with(0, 1)
    hub.repositories.get(FOLDER)!.files['model.safetensors'] = newer
    expect(await fetchWeights()).toBe(false)
    expect(readFileSync(join(app.folder, 'model.safetensors')).equals(newer)).toBe(true)
  })

  test.each<[string, NonNullable<StandInHub['misbehave']>]>([
    ['HTTP 503', (response) => response.writeHead(503).end()],
    ['HTTP 429', (response) => response.writeHead(429).end()],
    ['in circles', (response) => response.writeHead(302, { location: response.req.url }).end()],
    ['stopped answering', (response) => response.flushHeaders()],
  ])('ends with its reason: %s', async (words, misbehave) => {
    hub.misbehave = misbehave
    const failure = await failureOf(fetchWeights(undefined, words === 'stopped answering' ? 1000 : undefined))
    expect(failure.message).toContain(words)
    expect(failure.code).toBe('network')
  })
})

describe('access', () => {
  test('a gated repository says what to do, and its token goes to the hub alone', async () => {
    hub.repositories.get(FOLDER)!.token = 'hf_right'
    expect((await failureOf(add(FOLDER))).hint).toMatch(/Accept its terms at .*tiny-llama, and set HF_TOKEN/)
    vi.stubEnv('HF_TOKEN', 'hf_wrong')
    const failure = await failureOf(add(FOLDER))
    expect(failure).toMatchObject({ code: 'access_denied', hint: expect.stringContaining('is valid') as string })
    expect(JSON.stringify(failure)).not.toContain('hf_wrong')

    vi.stubEnv('HF_TOKEN', 'hf_right\n')
    expect((await add(FOLDER, 'f32')).sha256).toBe(await hashOfTiny('f32'))
    expect(hub.transfers.map(({ authorization }) => authorization)).toEqual([undefined])
  })

  test('a missing repository or revision is named', async () => {
    expect((await failureOf(add('org/absent'))).message).toMatch(/org\/absent .* does not exist, or is private/)
    expect((await failureOf(add(`${FOLDER}@v9`))).message).toContain('has no revision "v9"')
    vi.stubEnv('HF_TOKEN', 'hf_right')
    expect(await failureOf(add('org/absent'))).toMatchObject({
      code: 'not_found',
      message: 'The hub has no org/absent.',
    })
  })

  test('with no network, the host and a way on are named', async () => {
    await hub[Symbol.asyncDispose]()
    const failure = await failureOf(add(FOLDER))
    expect(failure.code).toBe('network')
    expect(failure.message).toContain(`could not reach ${new URL(hub.url).host}`)
    expect(failure.hint).toContain('use a file on this computer')
    expect(readdirSync(app.home.models)).toEqual([])
  })

  test.each(['HF_TOKEN', 'HF_ENDPOINT'])('a malformed %s is refused without being shown', async (variable) => {
    vi.stubEnv(variable, variable === 'HF_TOKEN' ? 'hf_\nsecret' : hub.url.replace('//', '//name:secret@'))
    const failure = await failureOf(add(FOLDER))
    expect(failure.message).toContain(variable)
    expect(JSON.stringify(failure)).not.toContain('secret')
    expect(hub.requests).toEqual([])
  })
})
