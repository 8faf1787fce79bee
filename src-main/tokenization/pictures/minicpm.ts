/**
 * MiniCPM-V: an overview, and then a grid of up to nine slices of a picture that is larger than one. Each has about the
 * area of a square of `image_size`. This follows llama.cpp, whose arithmetic is in f32.
 */
import { WhetstoneError } from '../../contract/errors'
import type { Vision } from '../../contract/picture'
import { type Grid, MIN_TILE_TOKENS } from '../../formats/tile-tokens'
import { checkAspect } from './aspect'
import type { Layout, PictureFormat, Size, Tile, View } from './layout'
import { letterbox } from './letterbox'

type Settings = Vision['settings']

const MAX_SLICES = 9
/** The side of the encoder's table of positions, which llama.cpp does not read from the file. */
export const POSITIONS_ACROSS = 70
/** The resampler's queries, and the patches along each side of a merged token, in a file that does not say. */
export const MINICPM_DEFAULTS = { queries: 64, merge: 4 }

const f32 = Math.fround
const nearestMultiple = (length: number, unit: number) => Math.max(1, Math.round(length / unit)) * unit

/** A size of the same shape as `size`, with the area of a square of `edge`. */
function withArea(size: Size, edge: number): Size {
  const ratio = f32(size.width / size.height)
  const height = Math.floor(f32(edge / f32(Math.sqrt(ratio))))
  return { width: Math.floor(f32(height * ratio)), height }
}

/** Of the grids with about enough slices to keep every pixel, the one whose shape is nearest the picture's. */
function chooseGrid({ width, height }: Size, edge: number): Grid {
  const needed = Math.min(Math.ceil(f32(f32(width * height) / edge ** 2)), MAX_SLICES)
  const counts = [needed - 1, needed, needed + 1].filter((count) => count > 1 && count <= MAX_SLICES)
  const grids = counts
    .flatMap((count) => Array.from({ length: count }, (_, less) => ({ columns: less + 1, rows: count / (less + 1) })))
    .filter(({ rows }) => Number.isInteger(rows))
  const shape = f32(Math.log(f32(width / height)))
  const error = ({ rows, columns }: Grid) => f32(Math.abs(shape - Math.log(columns / rows)))
  return grids.reduce((best, grid) => (error(grid) < error(best) ? grid : best))
}

interface Slicing {
  /** The edges of a tile are multiples of this many pixels. */
  unit: number
  /** Whether a picture that has the area of one slice, or less, is shown whole and keeps its shape. */
  keepsSmallShape: boolean
  gridOf(size: Size): Grid
}

function checkEdge(edge: number, { unit }: Slicing, patch: number): void {
  const [least, most] = [MIN_TILE_TOKENS * unit, unit * Math.floor((POSITIONS_ACROSS * patch) / unit)]
  if (edge < least || edge > most || edge % unit !== 0) {
    const message = `image_size is ${edge}, and this MiniCPM-V takes a multiple of ${unit} from ${least} to ${most}.`
    throw new WhetstoneError('bad_recipe', message, 'Set it to the size of one slice, or leave it out.')
  }
}

function layOutSlices(picture: Size, edge: number, slicing: Slicing): Layout {
  const { unit, keepsSmallShape } = slicing
  const aligned = ({ width, height }: Size) => ({
    width: nearestMultiple(width, unit),
    height: nearestMultiple(height, unit),
  })
  const tile = (size: Size, view: Omit<View, 'filter'>): Tile => ({
    ...slicing.gridOf(size),
    isSequential: true,
    view: { ...view, filter: 'bicubic' },
  })
  const overview = (size: Size) => ['<image>', tile(size, { sizes: [size] }), '</image>']

  const isLarge = picture.width * picture.height > edge ** 2
  if (keepsSmallShape && !isLarge) return overview(aligned(withArea(picture, edge)))
  if (Math.max(picture.width, picture.height) <= edge) return overview({ width: edge, height: edge })

  const { rows, columns } = chooseGrid(picture, edge)
  const share = (length: number, parts: number) => nearestMultiple(length, parts) / parts
  const slice = aligned(withArea({ width: share(picture.width, columns), height: share(picture.height, rows) }, edge))
  const { sizes, crop: frame } = letterbox(picture, { width: columns * slice.width, height: rows * slice.height })
  const slices = Array.from({ length: rows * columns }, (_, index) => {
    const [row, column] = [Math.floor(index / columns), index % columns]
    const crop = { ...slice, left: frame.left + column * slice.width, top: frame.top + row * slice.height }
    return [row > 0 && column === 0 ? '\n<slice>' : '<slice>', tile(slice, { sizes, crop }), '</slice>']
  })
  return [...overview(aligned(isLarge ? withArea(picture, edge) : picture)), ...slices.flat()]
}

function formatOf(placeholder: string, slicingOf: (settings: Settings, patch: number) => Slicing): PictureFormat {
  return {
    defaultSize: (settings) => settings['clip.vision.image_size']!,
    header: (_, imageSize) => ({ 'clip.vision.image_size': imageSize }),
    processor: (_, imageSize) => ({
      options: { scale_resolution: imageSize },
      placeholder,
      difference: 'transformers numbers the pictures of a prompt, and stretches slices where training padded them.',
    }),
    layOut(picture, settings, imageSize) {
      const patch = settings['clip.vision.patch_size']!
      const slicing = slicingOf(settings, patch)
      checkEdge(imageSize, slicing, patch)
      checkAspect(picture)
      return layOutSlices(picture, imageSize, slicing)
    },
  }
}

/** Versions 2.6 to 4.5 give every tile the same number of tokens. */
export const minicpmResampler = formatOf('(<image>./</image>)', (settings, patch) => ({
  unit: patch,
  keepsSmallShape: false,
  gridOf: () => ({ rows: 1, columns: settings['clip.minicpmv_query_num'] || MINICPM_DEFAULTS.queries }),
}))

/** Version 4.6 makes one token of each square of patches. */
export const minicpmMerger = formatOf('<|image_pad|>', (settings, patch) => {
  const merge = settings['clip.vision.projector.scale_factor'] ?? MINICPM_DEFAULTS.merge
  const unit = merge * patch
  const gridOf = ({ width, height }: Size) => ({ rows: height / unit, columns: width / unit })
  return { unit, keepsSmallShape: merge === 2, gridOf }
})
