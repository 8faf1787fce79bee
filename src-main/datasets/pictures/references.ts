/**
 * How data refers to a picture: by a path, an address or a data: URL. Shapes read no files, so they give their messages
 * unloaded pictures, which `PictureLoader` then replaces.
 */
import { isPictureName, type Picture } from '../../contract/picture'
import { isObject, type Json } from '../../formats/json'
import { isDataUrl } from '../../formats/picture-file'
import { isBlank } from '../shapes/cell'
import { asList, looksLikeList, plainName } from '../shapes/columns'

/** `path` holds the reference. It is empty for a part that only marks the place of one of the row's pictures. */
export const unloaded = (path: string, name?: string): Picture => ({ sha256: '', path, width: 0, height: 0, name })

export const isWebAddress = (reference: string) => /^https?:\/\//i.test(reference)

/** The keys under which an object holds its picture. Bytes come first, since a path beside them is only a name. */
export const REFERENCE_KEYS = ['bytes', 'data', 'image_url', 'image', 'url', 'source', 'src', 'path']

/** The usual names of a column of pictures. */
export const isUsualPictureColumn = (column: string) => /^(image|picture|photo)s?$/.test(plainName(column))

/** How the readable formats start in base64, which some tools write with no `data:` before it. */
const BASE64 = /^(\/9j\/|iVBORw0KGgo|UklGR|SUkqA|TU0AK)[\w+/\s]{60}/

function referencesInText(text: string): Picture[] {
  if (isDataUrl(text)) return [unloaded(text)]
  if (BASE64.test(text)) return [unloaded(`data:image/*;base64,${text}`)]
  if (looksLikeList(text) || text === '[]') return referencesIn(asList(text, 'Its list of pictures'))
  const parts = text.split(/[,;|\n]/).map((part) => part.trim())
  return (parts.every(isPictureName) ? parts : [text]).map((part) => unloaded(part))
}

/** The pictures that a cell refers to. A value that refers to none, and is not blank, gives one that is not found. */
export function referencesIn(value: Json | undefined): Picture[] {
  if (isBlank(value)) return []
  if (Array.isArray(value)) return value.flatMap(referencesIn)
  if (!isObject(value)) return referencesInText(String(value).trim())
  if (Object.values(value).every(isBlank)) return []
  const key = REFERENCE_KEYS.find((name) => !isBlank(value[name]))
  if (key === undefined) return [unloaded(JSON.stringify(value))]
  const name = [value.name, key !== 'path' && value.path].find((each) => typeof each === 'string')
  return referencesIn(value[key]).map((picture) => ({ ...picture, name: name ?? picture.name }))
}
