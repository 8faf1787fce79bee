/** Checking one picture, and fetching those at addresses from a server of the test's own. */
import { once } from 'node:events'
import { readFileSync, rmSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import CRC32 from 'crc-32'
import sharp from 'sharp'
import { expect, onTestFinished, test } from 'vitest'
import { convert, inspect } from '../../../src-main/datasets/inspect'
import { limits } from '../../../src-main/datasets/limits'
import { fetchPictures } from '../../../src-main/datasets/pictures/addresses'
import { bytesOfPicture, pictureFromBytes, pictureFromFile, thumbnailOf } from '../../../src-main/formats/picture-file'
import { PICTURES_VARIABLE } from '../../../src-main/formats/picture-folder'
import { scratchFiles } from './scratch'

const file = scratchFiles()
process.env[PICTURES_VARIABLE] = file('home')

const noise = { type: 'gaussian', mean: 128, sigma: 30 } as const
const drawn = () => sharp({ create: { width: 96, height: 64, channels: 3, background: 'red', noise } })

test.each(['jpeg', 'png', 'webp', 'tiff'] as const)(
  '%s is read by its content, and refused if cut off',
  async (kind) => {
    const bytes = await drawn().toFormat(kind).toBuffer()
    expect(await pictureFromFile(file('photo.dat', bytes))).toMatchObject({ width: 96, height: 64, name: 'photo.dat' })
    const cut = file('photo.dat', bytes.subarray(0, 0.8 * bytes.length))
    await expect(pictureFromFile(cut)).rejects.toThrow('"photo.dat" is cut off or damaged')
  },
)

test('a size and a thumbnail follow the EXIF rotation', async () => {
  const picture = await pictureFromBytes(await drawn().withMetadata({ orientation: 6 }).jpeg().toBuffer())
  expect(picture).toMatchObject({ width: 64, height: 96 })
  const small = Buffer.from((await thumbnailOf(picture, 48)).split(',')[1]!, 'base64')
  expect(await sharp(small).metadata()).toMatchObject({ width: 32, height: 48 })
})

test('an enormous picture is refused from its header', async () => {
  const bytes = await drawn().png().toBuffer()
  bytes.writeUInt32BE(50_000, 16)
  bytes.writeUInt32BE(40_000, 20)
  bytes.writeInt32BE(CRC32.buf(bytes.subarray(12, 29)), 29)
  await expect(pictureFromBytes(bytes)).rejects.toThrow('has 50000 × 40000 pixels, and the limit is 120 million')
})

test.each([
  ['\0\0\0\x18ftypheic\0\0\0\0', 'a HEIC picture, which cannot be read. Export it as JPEG.'],
  ['GIF89a', 'a GIF picture'],
  ['<?xml version="1.0"?>\n<svg></svg>', 'an SVG drawing'],
  ['', 'is empty'],
  ['Hello', 'is not a JPEG'],
])('%j is named', async (content, reason) => {
  await expect(pictureFromFile(file('other.jpg', content))).rejects.toThrow(reason)
})

test('a file that has changed since it was checked is not used', async () => {
  const picture = await pictureFromFile(file('changing.png', await drawn().png().toBuffer()))
  file('changing.png', await drawn().flip().png().toBuffer())
  await expect(bytesOfPicture(picture)).rejects.toThrow('has changed since it was read')
})

test('a copy that has gone from the home is called by its name, and not by its hash', async () => {
  const picture = await pictureFromBytes(await drawn().flop().negate().png().toBuffer(), 'pasted.png')
  rmSync(picture.path)
  await expect(bytesOfPicture(picture)).rejects.toThrow('copy of the picture "pasted.png" has been moved or deleted')
})

async function serve(bytes: Buffer, elsewhere = '') {
  const requests: string[] = []
  const server = createServer(({ url }, response) => {
    requests.push(url!)
    const location = { '/near.png': '/good.png?again', '/far.png': `${elsewhere}/good.png` }[url!]
    if (location) response.writeHead(302, { location }).end()
    else if (url === '/huge.png') response.writeHead(200, { 'content-length': 10 ** 9 }).write(bytes)
    else if (url === '/slow.png') response.write(bytes.subarray(0, 10))
    else response.writeHead(url!.startsWith('/good') ? 200 : 404).end(bytes)
  }).listen(0, '127.0.0.1')
  await once(server, 'listening')
  onTestFinished(() => server.close().closeAllConnections())
  return { requests, address: `http://127.0.0.1:${(server.address() as AddressInfo).port}` }
}

test('addresses are fetched only with consent, once, within limits and from the sites that were named', async () => {
  const bytes = await drawn().png().toBuffer()
  const other = await serve(bytes)
  const { address, requests } = await serve(bytes, other.address)
  const names = ['good', 'good', 'near', 'far', 'gone', 'huge', 'slow']
  const path = file('web.csv', `image_url,label\n${names.map((name) => `${address}/${name}.png,cat`).join('\n')}`)

  const { usable, questions } = await inspect({ path })
  await expect(convert({ path }, file('web.jsonl'))).rejects.toMatchObject({ code: 'not_approved', questions })
  expect([usable, requests]).toEqual([0, []])
  expect(questions[0]!.text).toContain(`6 pictures are on the web, at ${new URL(address).host}.`)

  const { fetchSeconds } = limits
  onTestFinished(() => void Object.assign(limits, { fetchSeconds }))
  limits.fetchSeconds = 2
  const call = { signal: new AbortController().signal, report() {} }
  expect(await fetchPictures({ list: questions[0]!.answers[0]!.fetch! }, call)).toEqual({ fetched: 2, failed: 4 })
  const after = await inspect({ path })
  expect(after).toMatchObject({ usable: 3, pictures: 1, questions: [] })
  expect(after.rejected.map(({ reason }) => reason)).toEqual(
    ['you were not asked about', '404', 'limit of 30 MB', 'did not arrive'].map((text) =>
      expect.stringContaining(text),
    ),
  )
  expect([requests.length, other.requests]).toEqual([7, []])
  expect(readFileSync(after.preview[0]!['messages'][0].pictures[0].path)).toEqual(bytes)
})
