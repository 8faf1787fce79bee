/** `tests/fixtures/scripts/make_grids.py` wrote one dataset in each format. */
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import fc from 'fast-check'
import { afterAll, expect, test } from 'vitest'
import { toFailure } from '../../../src-main/contract/errors'
import { inspect } from '../../../src-main/forecast/grids/describe'
import { isArrayFile, openArrays } from '../../../src-main/formats/arrays/open'
import { temporaryFolder } from '../../support/app'
import { gridFixture, range, readGrid } from '../../support/grids'

const folder = temporaryFolder()
afterAll(() => folder[Symbol.dispose]())

const expected = range(5).map((time) =>
  range(24).map((at) => (at >> 1 === 9 ? NaN : 24 * time + 12 * (at & 1) + (at >> 1))),
)
const axes = ['time', 'channel', 'height', 'width']
const netcdf = ['classic-packed.nc', 'offset-unwritten.nc', 'data-unsigned.nc', 'nc4-deflated.nc', 'nc4-big-endian.nc']
const unnamed = ['group-half.h5', 'f4.npy', 'f8-fortran-big-endian.npy', 'f2.npy']

let copies = 0
function saved(bytes: Uint8Array, extension = '.nc'): string {
  const path = join(folder.path, `${copies++}${extension}`)
  writeFileSync(path, bytes)
  return path
}

test.each(netcdf)('%s gives the same frames, with land missing, and its coordinates', async (name) => {
  const { frames, grid, times, warnings } = await readGrid(gridFixture(name))
  expect([frames, warnings]).toEqual([expected, []])
  expect(grid.channels.map((channel) => [channel.name, channel.attributes.units])).toEqual([
    ['temp at 0.5 m', 'degC'],
    ['temp at 10 m', 'degC'],
  ])
  expect(grid.height).toMatchObject({
    values: [-10, 0, 10],
    geographic: true,
    periodic: false,
    reversed: name.includes('packed'),
  })
  expect(grid.width).toMatchObject({ values: [0, 90, 180, 270], periodic: true })
  expect(times.slice(2, 4)).toEqual(['2000-02-29', name.includes('deflated') ? '2000-02-30' : '2000-03-01'])
  expect((await inspect(gridFixture(name), {})).variables.find((each) => each.name === 'temp')).toMatchObject({
    missing: 10,
  })
})

test.each(unnamed)('%s has its axes asked for, and then gives the same frames', async (name) => {
  await expect(readGrid(gridFixture(name))).rejects.toMatchObject({
    code: 'unknown_axes',
    message: expect.stringContaining('5 × 2 × 3 × 4'),
  })
  expect((await readGrid(gridFixture(name), { axes })).frames).toEqual(expected)
  expect((await inspect(gridFixture(name), {})).variables).toMatchObject([{ shape: [5, 2, 3, 4], missing: 10 }])
})

test('a fill value that the file does not state can be given', async () => {
  expect((await readGrid(gridFixture('i8.npy'), { axes, fill_value: -1 })).frames).toEqual(expected)
})

test.each([
  ['complex.npy', /other than plain numbers/],
  ['lzf.h5', /compressed with lzf/],
])('%s is refused with the reason', async (name, message) => {
  await expect(readGrid(gridFixture(name), { axes })).rejects.toMatchObject({
    code: 'unreadable_file',
    message: expect.stringMatching(message),
  })
})

test('a file is told by its content, and one that only has the name is refused', async () => {
  expect(isArrayFile(saved(readFileSync(gridFixture('nc4-deflated.nc')), '.dat'))).toBe(true)
  expect(isArrayFile(saved(Buffer.from('CDF,PDF\n1,2\n'), '.csv'))).toBe(false)
  await expect(readGrid(saved(Buffer.from('<html>Log in</html>')))).rejects.toThrow('is not NetCDF')
  await expect(readGrid(saved(Buffer.alloc(0)))).rejects.toMatchObject({ code: 'empty_file' })
})

test.each([...netcdf, ...unnamed])('%s is refused wherever it is cut off', async (name) => {
  const bytes = readFileSync(gridFixture(name))
  for (const length of [1, 9, 70, bytes.length >> 1, bytes.length - 4]) {
    const message = expect.stringMatching(length === bytes.length - 4 ? /cut off/ : /cut off|damaged|is not NetCDF/)
    await expect(readGrid(saved(bytes.subarray(0, length)), { axes }), `${length} bytes`).rejects.toMatchObject({
      code: 'unreadable_file',
      message,
    })
  }
})

test.each(['classic-packed.nc', 'data-unsigned.nc', 'nc4-deflated.nc', 'f4.npy'])(
  'damage to %s never gives an error without a code',
  async (name) => {
    const whole = readFileSync(gridFixture(name))
    const damage = fc.array(fc.tuple(fc.nat(whole.length - 1), fc.constantFrom(0, 1, 127, 255)), {
      minLength: 1,
      maxLength: 3,
    })
    const property = fc.asyncProperty(damage, async (changes) => {
      const bytes = Buffer.from(whole)
      for (const [at, value] of changes) bytes[at] = value
      await readGrid(saved(bytes), { axes }).catch((error) =>
        expect(toFailure(error), error.stack).not.toMatchObject({ code: 'internal' }),
      )
    })
    await fc.assert(property, { seed: 1, numRuns: 150 })
  },
)

test('any box of a large array is read rightly, in either order', async () => {
  const shape = [30, 40, 50]
  for (const fortran of [false, true]) {
    const header = `{'descr': '<i4', 'fortran_order': ${fortran ? 'True' : 'False'}, 'shape': (30, 40, 50), }`.padEnd(
      118,
    )
    const values = Buffer.from(Int32Array.from(range(60_000)).buffer)
    using file = await openArrays(
      saved(Buffer.concat([Buffer.from(`\x93NUMPY\x01\x00\x76\x00${header}`, 'latin1'), values])),
    )
    const sides = shape.map((length) =>
      fc.nat(length - 1).chain((start) => fc.tuple(fc.constant(start), fc.integer({ min: 1, max: length - start }))),
    )
    const property = fc.property(fc.tuple(...sides), (box) => {
      const [a, b, c] = box.map(([start, count]) => range(count, 1, start))
      const wanted = a!.flatMap((i) =>
        b!.flatMap((j) => c!.map((k) => (fortran ? i + 30 * j + 1200 * k : 2000 * i + 50 * j + k))),
      )
      expect(
        file.arrays
          .get('values')!
          .read(
            box.map(([start]) => start),
            box.map(([, count]) => count),
          )
          .join(),
      ).toBe(wanted.join())
    })
    fc.assert(property, { seed: 1, numRuns: 40 })
  }
})
