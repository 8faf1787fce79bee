/** Tells a picture's format by its first bytes, since its name is often wrong. */

/** The formats that are read, each by its usual extension. The patterns match the bytes as Latin-1. */
const readable = {
  jpg: (start: string) => start.startsWith('\xff\xd8\xff'),
  png: (start: string) => start.startsWith('\x89PNG'),
  webp: (start: string) => start.startsWith('RIFF') && start.startsWith('WEBP', 8),
  tif: (start: string) => ['II*\0', 'MM\0*', 'II+\0', 'MM\0+'].includes(start.slice(0, 4)),
}
export type PictureKind = keyof typeof readable

const CONVERT = 'Save it as JPEG or PNG.'

/** Files that are given as pictures and cannot be read. The last three are not pictures at all. */
const others: [pattern: RegExp, what: string, hint: string][] = [
  [/^.{4}ftyp(avif|avis)/s, 'an AVIF picture', CONVERT],
  [/^.{4}ftyp(hei[cxms]|hev[cx]|m[is]f1)/s, 'a HEIC picture', 'Export it as JPEG.'],
  [/^GIF8[79]a/, 'a GIF picture', CONVERT],
  [/^BM.{4}\0{4}/s, 'a BMP picture', CONVERT],
  [/^(\xff\n|\0{3}\fJXL )/, 'a JPEG XL picture', CONVERT],
  [/^\0{3}\fjP {2}/, 'a JPEG 2000 picture', CONVERT],
  [/^(\xef\xbb\xbf)?\s*(<\?xml[^]*)?<(!DOCTYPE )?svg\b/i, 'an SVG drawing', 'Export it as PNG.'],
  [/^%PDF-/, 'a PDF document', 'Export each page as PNG.'],
  [/^version https:\/\/git-lfs/, 'a Git LFS pointer', 'Fetch the picture with `git lfs pull`.'],
  [/^\s*<(!doctype )?html/i, 'a web page', 'Save the picture itself.'],
]

const startOf = (bytes: Uint8Array) => Buffer.from(bytes.subarray(0, 512)).toString('latin1')

export function pictureKindOf(bytes: Uint8Array): PictureKind | undefined {
  const start = startOf(bytes)
  return (Object.keys(readable) as PictureKind[]).find((kind) => readable[kind](start))
}

/** Says what bytes of no readable format are, as the end of a sentence about them, and gives a next step. */
export function describeOther(bytes: Uint8Array): [reason: string, hint: string] {
  if (bytes.length === 0) return ['is empty', 'Copy or download it again.']
  const [, what, hint] = others.find(([pattern]) => pattern.test(startOf(bytes))) ?? []
  return what ? [`is ${what}, which cannot be read`, hint!] : ['is not a JPEG, PNG, WebP or TIFF picture', CONVERT]
}
