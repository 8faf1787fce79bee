/** What the names of files and folders say about them. */
import { WhetstoneError } from '../../contract/errors'
import { limits } from '../limits'

/** The words of a path, such as `main`, `train` and `00000` in `main/train-00000.parquet`. */
export const wordsOf = (path: string) => path.toLowerCase().split(/[^\p{L}\p{N}]+/u)
export const isTraining = (path: string) => wordsOf(path).some((word) => /^train(ing)?$/.test(word))
export const isHeldOut = (path: string) =>
  wordsOf(path).some((word) => /^(test(ing|set)?|valid|validation|val|dev|eval(uation)?|h[eo]ldout)\d*$/.test(word))

export const sortNaturally = (paths: string[]) => paths.toSorted(new Intl.Collator('en', { numeric: true }).compare)

/** Lists the first few names for a note. */
export const someNames = (names: string[]) =>
  names.slice(0, 5).join(', ') + (names.length > 5 ? ` and ${names.length - 5} more` : '')

export function tooManyFiles(folder: string): WhetstoneError {
  const message = `${folder} has over ${limits.files.toLocaleString('en')} files, or folders over ${limits.folderDepth} deep.`
  return new WhetstoneError('limit_exceeded', message, 'Name the folder that holds the data itself.')
}
