import { homedir } from 'node:os'
import { join, resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import { afterEach, expect, test, vi } from 'vitest'
import { chooseGguf } from '../../../src-main/hub/choose-gguf'
import { localName } from '../../../src-main/hub/download'
import { hubName, parseHubName, parseSource } from '../../../src-main/hub/source'
import { TINY_LLAMA } from '../../support/models'

afterEach(() => vi.unstubAllEnvs())

function understood(typed: string): string {
  const source = parseSource(typed)
  if (source.kind === 'local') return source.path
  return `hub ${hubName(source.repository, source.file)}${source.tag ? `:${source.tag}` : ''}`
}

test.each([
  ['org/repo', 'hub org/repo'],
  ['  "org/repo/"\n', 'hub org/repo'],
  ['org/repo@v2:Q8_0', 'hub org/repo@v2:Q8_0'],
  ['org/repo/small/model.gguf', 'hub org/repo/small/model.gguf'],
  ['https://huggingface.co/org/repo/tree/main', 'hub org/repo'],
  ['https://huggingface.co/org/repo/blob/main/config.json', 'hub org/repo'],
  ['https://huggingface.co/org/repo/resolve/v2/my%20model.gguf?download=true', 'hub org/repo@v2/my model.gguf'],
  ['https://huggingface.co/org/repo?show_file_info=model.gguf', 'hub org/repo/model.gguf'],
  ['hf.co/org/repo:Q4_K_M', 'hub org/repo:Q4_K_M'],
  ['absent/model.gguf', resolve('absent/model.gguf')],
  ['tests/fixtures/absent.gguf', resolve('tests/fixtures/absent.gguf')],
  ['tests/fixtures', resolve('tests/fixtures')],
  ['~/absent/model.gguf', join(homedir(), 'absent', 'model.gguf')],
  [`"${TINY_LLAMA}"`, TINY_LLAMA],
  [pathToFileURL(TINY_LLAMA).href, TINY_LLAMA],
])('%j is understood', (typed, meaning) => {
  expect(understood(typed)).toBe(meaning)
})

test.each([
  [' ', 'not the name of a model'],
  ['https://models.example/model.gguf', 'models.example is not the Hugging Face hub'],
  ['https://huggingface.co/datasets/org/repo', 'not that of a model repository'],
  ['https://huggingface.co/org/repo/tree/main/subfolder', 'not that of a model repository'],
  ['org/repo@v%', 'malformed'],
])('%j is refused', (typed, words) => {
  expect(() => parseSource(typed)).toThrow(words)
})

test('an address on the mirror that HF_ENDPOINT names is a repository', () => {
  vi.stubEnv('HF_ENDPOINT', 'https://mirror.example/hub')
  expect(understood('https://mirror.example/hub/org/repo')).toBe('hub org/repo')
})

const file = (path: string) => ({ path, bytes: 1, hash: '' })
const listed = ['m-IQ4_0', 'm-Q4_0_4_4', 'm-Q4_0', 'm.Q4_K_M', 'mmproj-Q8_0', 'Q8_0/m-Q8_0-00001-of-00002']
  .concat('Q8_0/m-Q8_0-00002-of-00002', 'm-f16-00001-of-00002', 'a-Q6_K', 'b-Q6_K')
  .map((name) => file(`${name}.gguf`))
const choose = (name: string, quant?: string) => chooseGguf(parseHubName(name)!, listed, quant).map(({ path }) => path)

test('the GGUF file that is meant is chosen from a repository of many', () => {
  expect(choose('org/repo')).toEqual(['m.Q4_K_M.gguf'])
  expect(choose('org/repo', 'q4_0')).toEqual(['m-Q4_0.gguf'])
  expect(choose('org/repo:q8_0')).toEqual(['Q8_0/m-Q8_0-00001-of-00002.gguf', 'Q8_0/m-Q8_0-00002-of-00002.gguf'])
  expect(choose('org/repo/b-Q6_K.gguf')).toEqual(['b-Q6_K.gguf'])
  expect(() => choose('org/repo:Q6_K')).toThrow('several GGUF files')
  expect(() => choose('org/repo:Q2_K')).toThrow('no GGUF file for "Q2_K"')
  expect(() => choose('org/repo:f16')).toThrow('m-f16-00002-of-00002.gguf of this split model is missing')
})

test("a listed file's name cannot lead out of the folder of downloads", () => {
  for (const name of ['aux-model.gguf', '模型 (1).gguf']) expect(localName(file(`folder/${name}`))).toBe(name)
  for (const path of ['../a.gguf', '/a.gguf', 'a\\..\\b.gguf', 'c:a.gguf', 'NUL.gguf', `${'a'.repeat(300)}.gguf`]) {
    expect(() => localName(file(path)), path).toThrow('unsafe name')
  }
})
