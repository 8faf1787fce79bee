import fc from 'fast-check'
import { expect, test } from 'vitest'
import { microBatches, pack, packRows } from '../../../src-main/training/packing'

/** Three different tokens, so that examples often share a beginning, or are the same. */
const example = fc.array(fc.tuple(fc.nat(2), fc.boolean()), { minLength: 2, maxLength: 9 }).map((pairs) => ({
  tokens: Int32Array.from(pairs, ([token]) => token),
  trained: Uint8Array.from(pairs, ([, trained], place) => Number(place > 0 && (trained || place === 1))),
}))
const examples = fc.array(example, { minLength: 1, maxLength: 12 })
const seeded = { seed: 1, numRuns: 300 }

test('each trained token is predicted from its own example and nothing else', () => {
  const property = fc.property(examples, (all) => {
    const { tree, places, targets, spans } = pack(all)
    const seenFrom = (place: number) => [...tree.ends.keys()].filter((key) => key <= place && place < tree.ends[key]!)
    all.forEach(({ tokens, trained }, index) => {
      const { start, length } = spans[index]!
      const packed = Array.from({ length }, (_, offset) => {
        const seen = seenFrom(places[start + offset]!)
        expect(seen.map((key) => tree.positions[key])).toEqual([...seen.keys()])
        return [...seen.map((key) => tree.tokens[key]), targets[start + offset]]
      })
      expect(packed).toEqual([...trained].flatMap((flag, place) => (flag ? [[...tokens.subarray(0, place + 1)]] : [])))
    })
  })
  fc.assert(property, seeded)
})

test('a shared beginning is stored once', () => {
  const property = fc.property(examples, (all) => {
    const beginnings = all.flatMap(({ tokens, trained }) =>
      Array.from({ length: trained.lastIndexOf(1) }, (_, place) => tokens.subarray(0, place + 1).join()),
    )
    expect(pack(all).tree.tokens).toHaveLength(new Set(beginnings).size)
  })
  fc.assert(property, seeded)
})

test('micro-batches hold every row once and whole, within the limits', () => {
  const rows = fc
    .array(fc.array(example, { minLength: 1, maxLength: 2 }), { minLength: 1, maxLength: 12 })
    .map((groups) => groups.map((group, index) => ({ index, examples: group })))
  const limits = fc.record({ tokens: fc.integer({ min: 1, max: 30 }), rows: fc.integer({ min: 1, max: 6 }) })
  const property = fc.property(rows, limits, (all, most) => {
    const batches = microBatches(all, most)
    expect(batches.flat().sort((one, other) => one.index - other.index)).toEqual(all)
    for (const batch of batches) {
      expect(batch.length).toBeLessThanOrEqual(most.rows)
      if (batch.length > 1) expect(packRows(batch).tree.tokens.length).toBeLessThanOrEqual(most.tokens)
    }
  })
  fc.assert(property, seeded)
})
