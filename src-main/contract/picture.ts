/** Pictures in conversations, and the file with which a model reads them. */
import { z } from 'zod'

/** A picture that has been read and found sound. Its size is as it is shown, after any EXIF rotation. */
export const Picture = z.object({
  /** The hash of the file's bytes, which is all that identifies it. */
  sha256: z.string().regex(/^[\da-f]{64}$/),
  /** The person's own file or, for a picture that came as bytes, its copy in the home. */
  path: z.string(),
  width: z.int().min(1),
  height: z.int().min(1),
  /** What the data called it, if that is not its path. */
  name: z.string().optional(),
})
export type Picture = z.infer<typeof Picture>

/** Unicode's object replacement character. In a message that has pictures, it stands where each one is. */
export const PICTURE_MARK = '\ufffc'

/** The extensions of the formats that are read. */
export const pictureExtensions = ['jpg', 'jpeg', 'jfif', 'png', 'webp', 'tif', 'tiff']
/** Pictures of these formats cannot be read. They are still taken for pictures, so that each is reported. */
const UNREADABLE = ['heic', 'heif', 'avif', 'gif', 'bmp', 'svg', 'jxl', 'jp2']
const PICTURE_NAME = new RegExp(String.raw`\.(${[...pictureExtensions, ...UNREADABLE].join('|')})$`, 'i')

export const isPictureName = (name: string) => PICTURE_NAME.test(name)

/** What is asked about a picture that comes with no prompt and no system prompt. */
export const PICTURE_QUESTION = 'What does this picture show?'

interface Illustrated {
  content: string
  pictures?: Picture[] | undefined
}

/** A message's text and pictures, in order. Pictures that have no mark come first. */
export function partsOf({ content, pictures = [] }: Illustrated): (string | Picture)[] {
  if (pictures.length === 0) return [content]
  const texts = content.split(PICTURE_MARK)
  const unmarked = Math.max(0, pictures.length - (texts.length - 1))
  const marked = texts.flatMap((text, index) => [text, pictures[unmarked + index] ?? ''])
  return [...pictures.slice(0, unmarked), ...marked].filter((part) => part !== '')
}

/** The reverse of `partsOf`. */
export function fromParts(parts: (string | Picture)[]): Illustrated {
  const pictures = parts.filter((part) => typeof part !== 'string')
  if (pictures.length === 0) return { content: (parts as string[]).join('') }
  const texts = parts.map((part) => (typeof part === 'string' ? part.replaceAll(PICTURE_MARK, '') : PICTURE_MARK))
  return { content: texts.join(''), pictures }
}

export const picturesIn = (messages: readonly Illustrated[]) => messages.flatMap(({ pictures }) => pictures ?? [])

/** The text of a message that has pictures, as it is shown without them. */
export const withoutPictureMarks = (content: string) => content.replaceAll(PICTURE_MARK, '').trim()

/** The text that asks `question` about `count` pictures. Unless it has a mark for each, the pictures come first. */
export const questionAbout = (question: string, count: number) =>
  question.split(PICTURE_MARK).length - 1 === count ? question : withoutPictureMarks(question)

/** What is shown of a prompt: the text of its last message, and the pictures of all its messages. */
export function shownPrompt(messages: readonly Illustrated[]): { prompt: string; pictures?: Picture[] } {
  const [{ content }, pictures] = [messages.at(-1)!, picturesIn(messages)]
  return pictures.length > 0 ? { prompt: withoutPictureMarks(content), pictures } : { prompt: content }
}

/** The text of a message for a reader that cannot see its pictures, and is told where they stand. */
export const withPicturesInWords = (message: Illustrated) =>
  partsOf(message)
    .map((part) => (typeof part === 'string' ? part : '[image]'))
    .join('')

export const distinctPictures = (pictures: Picture[]) => [
  ...new Map(pictures.map((each) => [each.sha256, each])).values(),
]

/** The JSON of a value, with each picture as its hash. Equal rows then have equal texts, wherever their files are. */
export const identityText = (value: unknown) =>
  JSON.stringify(value, (key, item: unknown) =>
    key === 'pictures' && Array.isArray(item)
      ? item.map((picture: Partial<Picture> | null) => picture?.sha256 ?? picture)
      : item,
  )

/** A message as it is written to a data file: one that has pictures gets OpenAI's content parts, with their paths. */
export function withContentParts<Said extends Illustrated>({ pictures, ...message }: Said) {
  if (!pictures?.length) return message
  const content = partsOf({ content: message.content, pictures }).map((part) =>
    typeof part === 'string' ? { type: 'text', text: part } : { type: 'image_url', image_url: { url: part.path } },
  )
  return { ...message, content }
}

/** A vision model's second GGUF file, which holds its picture encoder and projector. */
export const Mmproj = z.object({
  path: z.string(),
  sha256: z.string(),
  bytes: z.number(),
  /** The file's `clip.projector_type`, which names the family. */
  type: z.string(),
  /** The numbers in its header, such as `clip.vision.patch_size`. They decide how a picture is laid out. */
  settings: z.record(z.string(), z.number()),
})
export type Mmproj = z.infer<typeof Mmproj>

/** The setting in which an exported mmproj has its run's `image_size`. It is the default for a model with that file. */
export const TRAINED_SIZE = 'whetstone.image_size'

/** How one run sees pictures. `image_size` is the longest edge in pixels, and each family has a default. */
export const Vision = Mmproj.extend({ image_size: z.int().min(1).optional() })
export type Vision = z.infer<typeof Vision>
