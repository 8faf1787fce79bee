import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { type Example, TokenFile, writeTokenFile } from '../../../src-main/tokenization/token-file'
import { scratchFiles } from './scratch'

const file = scratchFiles()
const examples: Example[] = [
  { tokens: Int32Array.of(1, 258, 200_000), trained: Uint8Array.of(0, 0, 1) },
  { tokens: Int32Array.of(7, 2), trained: Uint8Array.of(0, 1), unwanted: true },
]
const firstVersion = Buffer.from(
  '57484554544f4b53 01000000 02000000 0100000002010000400d0300 000001 0700000002000000 0001 0300000000 0200000001'.replaceAll(
    ' ',
    '',
  ),
  'hex',
)

test('the layout of version 1 is written and read', async () => {
  expect(await writeTokenFile(file('written'), examples)).toBe(2)
  expect(readFileSync(file('written'))).toEqual(firstVersion)

  using tokens = TokenFile.open(file('stored', firstVersion))
  expect([tokens.count, tokens.length(0), tokens.length(1)]).toEqual([2, 3, 2])
  expect([tokens.read(1), tokens.read(0)]).toEqual(examples.toReversed())
  expect(() => tokens.read(2)).toThrow('no example 2')
})

test('a write that fails leaves the earlier file', async () => {
  const path = file('kept', firstVersion)
  async function* failing() {
    yield examples[0]!
    throw new Error('The source broke.')
  }
  await expect(writeTokenFile(path, failing())).rejects.toThrow('The source broke.')
  expect(readFileSync(path)).toEqual(firstVersion)
})

test('a file cut off at any byte is refused', () => {
  for (let length = 0; length < firstVersion.length; length++) {
    expect(() => TokenFile.open(file('cut', firstVersion.subarray(0, length)))).toThrow('cut off or damaged')
  }
})

test('a later version is refused', () => {
  const later = Buffer.from(firstVersion).fill(2, 8, 9)
  expect(() => TokenFile.open(file('later', later))).toThrow('newer Whetstone')
})

test('reading after release throws', () => {
  const tokens = TokenFile.open(file('released', firstVersion))
  tokens[Symbol.dispose]()
  expect(() => tokens.read(0)).toThrow('closed')
})
