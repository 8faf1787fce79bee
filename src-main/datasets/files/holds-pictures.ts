/** Decides whether a folder's data is its pictures, or the data files that lie among them. */
import { readFile, stat } from 'node:fs/promises'
import { join, posix } from 'node:path'
import { isPictureName } from '../../contract/picture'
import { walkPictures } from './class-folders'
import { wordsOf } from './file-names'

/** Beside pictures, there are few notes, and each is short. */
const MAX_NOTES = 5
const MAX_NOTE_BYTES = 20_000
/** With this many pictures for each text file, those are taken to be about the pictures, as lists of splits are. */
const PICTURES_PER_TEXT = 5

const ILLUSTRATIONS = /^(img|images?|assets|figures?|media|static)\//i
const ABOUT_CLASSES = /^(label|class|categor)|names$/

const isText = (name: string) => /\.txt$/i.test(name)
const isMarkdown = (name: string) => /\.(md|markdown)$/i.test(name)
const mayListClasses = (name: string) =>
  /\.(csv|tsv|json)$/i.test(name) && wordsOf(posix.parse(name).name).some((word) => ABOUT_CLASSES.test(word))

/** Whether a table names pictures, with or without their extensions. Its labels then count, and not the folders'. */
function namesPictures(table: string, pictures: string[]): boolean {
  const cells = new Set(table.split(/\s*[,;\t\n"/\\]\s*/))
  const named = pictures.filter((file) => cells.has(posix.parse(file).name))
  return [...cells].some(isPictureName) || named.length > pictures.length / 2
}

/** Whether a file only describes the pictures or their classes. Pictures that Markdown shows only illustrate it. */
async function isNote(root: string, name: string, pictures: string[]): Promise<boolean> {
  const path = join(root, name)
  if ((await stat(path)).size > MAX_NOTE_BYTES) return false
  if (isText(name)) return true
  const text = await readFile(path, 'utf8')
  if (!isMarkdown(name)) return !namesPictures(text, pictures)
  return !/!\[|<img\b/i.test(text) && !pictures.every((file) => ILLUSTRATIONS.test(file))
}

/** `dataFiles` are the paths within `root` of the files that would otherwise be read. */
export async function holdsPictures(root: string, dataFiles: string[]): Promise<boolean> {
  if (!dataFiles.every((name) => isText(name) || isMarkdown(name) || mayListClasses(name))) return false
  const pictures = (await walkPictures(root)).pictures.map(({ file }) => file)
  if (pictures.length <= dataFiles.length) return false
  const hasClasses = new Set(pictures.map((file) => posix.dirname(file)).filter((folder) => folder !== '.')).size > 1
  const outnumber = dataFiles.every(isText) && pictures.length > PICTURES_PER_TEXT * dataFiles.length
  if (hasClasses && outnumber) return true
  if (!(hasClasses || outnumber) || dataFiles.length > MAX_NOTES) return false
  return (await Promise.all(dataFiles.map((name) => isNote(root, name, pictures)))).every(Boolean)
}
