/** How a family cuts a picture into tiles, and the marker tokens that it writes around them. */
import type { Vision } from '../../contract/picture'
import type { Grid } from '../../formats/tile-tokens'

export interface Size {
  width: number
  height: number
}

/** The pixels of a tile: the picture is resized to each of `sizes` in turn, and `crop` is then cut from it. */
export interface View {
  sizes: Size[]
  filter: 'bilinear' | 'bicubic' | 'lanczos'
  crop?: Size & { left: number; top: number }
}

/** `rows` and `columns` count the tile's tokens, after any pooling of patches. */
export interface Tile extends Grid {
  view: View
}

/** What stands for one picture in a prompt. A string is text in which control tokens count as such. */
export type Layout = (string | Tile)[]

/** How transformers is made to see pictures as training did. */
export interface Processor {
  /** The arguments of `AutoProcessor.from_pretrained`. */
  options: Record<string, number | Record<string, number>>
  /** The text that stands for a picture in a message. */
  placeholder: string
  /** What it does differently even so, as a sentence. */
  difference?: string
  /** A Python statement that follows the loading of `processor`, if `difference` names a way around it. */
  remedy?: string
}

export interface PictureFormat {
  /** The `image_size` that is used when a recipe gives none. */
  defaultSize(settings: Vision['settings']): number
  /** The default `picture_dropout` on a task of labels, for a family on whose real weights it was seen to help. */
  labelDropout?: number
  /** It throws a `WhetstoneError` for an `imageSize` that the family cannot take. */
  layOut(picture: Size, settings: Vision['settings'], imageSize: number): Layout
  /** The numbers that an exported mmproj's header needs, so that llama.cpp sees pictures at `imageSize`. */
  header(settings: Vision['settings'], imageSize: number): Record<string, number>
  /** The arguments that llama.cpp's programs need for that, where it reads no size from the header. */
  flags?(settings: Vision['settings'], imageSize: number): string[]
  processor(settings: Vision['settings'], imageSize: number): Processor
}
