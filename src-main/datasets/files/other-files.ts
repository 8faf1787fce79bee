/** Names the files that people give as data by mistake. */
import { WhetstoneError } from '../../contract/errors'
import { isArrayFile } from '../../formats/arrays/open'
import { pictureKindOf } from '../../formats/picture-kinds'
import type { DataFile } from './format'
import { CHOOSE_FILE_HINT } from './formats'

const gridHint =
  'Gridded data trains a forecaster, and cannot be read as rows of text. To inspect it or train on it, give one file, or one folder of grids.'

/** Each is identified by its first bytes, as Latin-1, after any gunzip. */
const otherFiles: [start: string, kind: string, hint: string][] = [
  ['PK\x03\x04', 'a ZIP archive', 'Unpack it first.'],
  [
    '\xd0\xcf\x11\xe0',
    'an older Office file, or one with a password',
    'Save it as XLSX or "CSV UTF-8", with no password.',
  ],
  ['\x1f\x8b', 'compressed twice', 'Unpack it first.'],
  ['\x28\xb5\x2f\xfd', 'compressed with Zstandard', 'Unpack it first.'],
  ['PAR1', 'a compressed Parquet file', 'Unpack it first.'],
  ['ARROW1', 'an Arrow file', 'Save it as Parquet or JSON Lines.'],
  ['%PDF-', 'a PDF document', 'Put its questions and answers in a CSV file.'],
  ['GGUF', 'a model', `Add it as a model. ${CHOOSE_FILE_HINT}`],
  ['version https://git-lfs', 'a Git LFS pointer without its data', 'Fetch the data with `git lfs pull`.'],
]

/** Refuses a file of a known kind that does not hold rows, given its first bytes. */
export function refuseOtherFile({ name, path }: DataFile, bytes: Buffer): void {
  if (isArrayFile(path)) throw new WhetstoneError('unreadable_file', `${name} is gridded data, not a table.`, gridHint)
  if (pictureKindOf(bytes)) {
    const hint = 'Give the folder that has a subfolder of pictures for each class, or a sheet that lists the pictures.'
    throw new WhetstoneError('unreadable_file', `${name} is a single picture.`, hint)
  }
  const start = bytes.toString('latin1', 0, 1024)
  const [, kind, hint] = otherFiles.find(([signature]) => start.startsWith(signature)) ?? []
  if (kind)
    throw new WhetstoneError('unreadable_file', `${name} is ${kind}, which Whetstone cannot read as data.`, hint!)
}
