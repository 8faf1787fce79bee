import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { toFloat32 } from '../../../src-main/formats/floats'
import { GgmlType } from '../../../src-main/formats/ggml-types'
import { readSafetensors } from '../../../src-main/formats/safetensors'
import { temporaryFolder } from '../../support/app'
import { encodeSafetensors, failureOf } from '../../support/model-files'

const folder = temporaryFolder()
afterAll(() => folder[Symbol.dispose]())

const whole = encodeSafetensors({
  matrix: { dtype: 'BF16', shape: [2, 3], data: new Uint8Array(12) },
  count: { dtype: 'I64', shape: [], data: new Uint8Array(8) },
})

function read(content: Uint8Array | string) {
  const path = join(folder.path, 'model.safetensors')
  writeFileSync(path, content)
  return readSafetensors(path)
}

test('the table gives each tensor its type, shape and place', async () => {
  expect(await read(whole)).toMatchObject([
    { name: 'matrix', type: GgmlType.BF16, shape: [2, 3], offset: whole.length - 20, bytes: 12 },
    { name: 'count', dtype: 'I64', type: undefined, offset: whole.length - 8, bytes: 8 },
  ])
})

test('a file that is cut off anywhere says so', async () => {
  for (let length = 1; length < whole.length; length++) {
    expect((await failureOf(read(whole.subarray(0, length)))).message, `at ${length}`).toContain('is cut off')
  }
})

test.each([
  ['[2,3]', '[2,4]', 'does not fit its shape'],
  ['[2,3]', '"2,3"', 'is malformed'],
  ['[12,20]', '[10,18]', 'is out of place'],
  ['"matrix":', '"matrix";', 'is not JSON'],
  ['{', 'x', 'is not a safetensors file'],
])('a table with %s changed to %s is refused', async (before, after, words) => {
  const changed = Buffer.from(whole)
  changed.write(after, whole.indexOf(before, 8))
  const failure = await failureOf(read(changed))
  expect(failure.code).toBe('bad_model')
  expect(failure.message).toContain(words)
})

test('a clone made without Git LFS is told what to run', async () => {
  expect((await failureOf(read('version https://git-lfs.github.com/spec/v1\n'))).hint).toContain('git lfs pull')
})

test('narrow floats widen exactly', () => {
  const widen = (type: number, bits: number[]) => [...toFloat32(type, new Uint8Array(Uint16Array.from(bits).buffer))]
  const halves = widen(GgmlType.F16, [0x3c00, 0xc100, 0x0001, 0x7bff, 0x8000, 0xfc00, 0x7e00])
  expect(halves).toEqual([1, -2.5, 2 ** -24, 65504, -0, -Infinity, NaN])
  expect(widen(GgmlType.BF16, [0x3f80, 0xc020, 0x0001, 0x7f80])).toEqual([1, -2.5, 2 ** -133, Infinity])
})
