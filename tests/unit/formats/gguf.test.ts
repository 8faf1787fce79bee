import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { gguf as readWithHuggingFace } from '@huggingface/gguf'
import fc from 'fast-check'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { toFailure } from '../../../src-main/contract/errors'
import { GgmlType } from '../../../src-main/formats/ggml-types'
import { type GgufValue, readGguf, readGgufFrom, readTensor, writeGguf } from '../../../src-main/formats/gguf'
import { temporaryFolder } from '../../support/app'
import { encodeSafetensors, failureOf } from '../../support/model-files'

const folder = temporaryFolder()
afterAll(() => folder[Symbol.dispose]())

const metadata: Record<string, GgufValue> = {
  'general.architecture': { type: 'string', value: 'sample' },
  words: { type: 'string', value: ['', 'é', '砥石\n🔪'] },
  none: { type: 'i32', value: [] },
  flag: { type: 'bool', value: true },
  small: { type: 'i8', value: -128 },
  medium: { type: 'u16', value: [0, 65535] },
  large: { type: 'u64', value: 2 ** 40 + 1 },
  negative: { type: 'i64', value: -(2 ** 40) },
  half: { type: 'f32', value: 0.5 },
  tenth: { type: 'f64', value: 0.1 },
}
const counting = (length: number) => Uint8Array.from({ length }, (_, index) => index)
const tensors = [
  { name: 'odd', type: GgmlType.F32, shape: [3], data: () => counting(12) },
  { name: 'blocks', type: GgmlType.Q4_0, shape: [64, 2], data: () => counting(72) },
  { name: 'last', type: GgmlType.F16, shape: [8, 2], data: () => counting(32) },
]
const sample = join(folder.path, 'sample.gguf')
beforeAll(() => writeGguf(sample, metadata, tensors))

const parse = (bytes: Uint8Array) =>
  readGgufFrom('given.gguf', bytes.length, (count) => Promise.resolve(bytes.subarray(0, count)))

test.each([undefined, 8, 256])('what is written is read back, at an alignment of %s', async (alignment) => {
  const path = join(folder.path, 'aligned.gguf')
  const written = { ...metadata, ...(alignment && { 'general.alignment': { type: 'u32' as const, value: alignment } }) }
  await writeGguf(path, written, tensors)
  const gguf = await readGguf(path)
  expect(Object.fromEntries(gguf.keys().map((key) => [key, gguf.value(key)]))).toEqual(written)
  for (const { name, type, shape, data } of tensors) {
    expect(gguf.tensors.get(name)).toMatchObject({ type, shape })
    expect(gguf.tensors.get(name)!.offset % (alignment ?? 32)).toBe(0)
    expect(await readTensor(gguf, name)).toEqual(data())
  }
})

test("Hugging Face's reader finds the same values and offsets", async () => {
  const theirs = await readWithHuggingFace(sample, { allowLocalFile: true })
  expect(theirs.metadata).toMatchObject({
    words: ['', 'é', '砥石\n🔪'],
    small: -128,
    large: 2n ** 40n + 1n,
    tenth: 0.1,
  })
  const offsets = [...(await readGguf(sample)).tensors.values()].map(({ offset }) => offset)
  expect(theirs.tensorInfos.map(({ offset }) => Number(offset + theirs.tensorDataOffset))).toEqual(offsets)
})

test('a header longer than the first read is read whole', async () => {
  const path = join(folder.path, 'long.gguf')
  await writeGguf(path, { long: { type: 'string', value: 'x'.repeat(5e6) }, ...metadata }, tensors)
  expect((await readGguf(path)).number('half')).toBe(0.5)
})

test('a getter gives nothing for an absent key, and refuses another type', async () => {
  const gguf = await readGguf(sample)
  expect(gguf.number('absent')).toBeUndefined()
  expect(() => gguf.number('medium')).toThrow('is a list of numbers where Whetstone expects a number')
})

test('the writer refuses data of the wrong length', async () => {
  const short = { ...tensors[0]!, data: () => counting(8) }
  await expect(writeGguf(join(folder.path, 'short.gguf'), {}, [short])).rejects.toThrow('has 8 bytes, not 12')
})

test('a file that is cut off anywhere says so', async () => {
  const whole = readFileSync(sample)
  for (let length = 1; length < whole.length; length++) {
    expect((await failureOf(parse(whole.subarray(0, length)))).message, `at ${length}`).toContain('is cut off')
  }
})

test('a changed byte gives a plain refusal, or tensors that lie inside the file', async () => {
  const whole = readFileSync(sample)
  const property = fc.asyncProperty(fc.nat(whole.length - 1), fc.nat(255), async (at, byte) => {
    const outcome = await parse(whole.with(at, byte)).catch(toFailure)
    if ('code' in outcome) return ['bad_model', 'unsupported_model', 'limit_exceeded'].includes(outcome.code)
    outcome.keys().forEach((key) => outcome.value(key))
    return [...outcome.tensors.values()].every(({ offset, bytes }) => offset + bytes <= whole.length)
  })
  await fc.assert(property, { seed: 1, numRuns: 3000 })
})

test.each([
  ['an old version', 4, [1, 0, 0, 0], 'unsupported_model', 'GGUF version 1'],
  ['the other byte order', 4, [0, 0, 0, 3], 'unsupported_model', 'big-endian'],
  ['too many tensors', 8, [0, 0, 0, 1], 'limit_exceeded', 'claims 16777216 tensors'],
  ['too long a key', 24, [0, 0, 0, 0, 1], 'limit_exceeded', 'bytes in one string'],
])('a header with %s is refused', async (_, at, bytes, code, words) => {
  const changed = readFileSync(sample)
  changed.set(bytes, at)
  const failure = await failureOf(parse(changed))
  expect(failure.code).toBe(code)
  expect(failure.message).toContain(words)
})

test.each([
  ['is empty', ''],
  ['a Git LFS pointer', 'version https://git-lfs.github.com/spec/v1\noid sha256:00\n'],
  ['a web page', '\n<!DOCTYPE html><html></html>'],
  ['a safetensors file', encodeSafetensors({})],
  ['is not a GGUF file.', 'Just some notes.'],
])('another kind of file is named for what it is: %s', async (words, content) => {
  const path = join(folder.path, 'other.gguf')
  writeFileSync(path, content)
  expect((await failureOf(readGguf(path))).message).toContain(words)
})
