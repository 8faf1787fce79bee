/**
 * The layout of a dataset of several files that was copied or downloaded into the home. Each file is in a numbered
 * subfolder, which keeps their order and lets two files share a name. They were chosen beforehand, so all are read.
 */
import { existsSync } from 'node:fs'
import { readdir, readFile, writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { writeAtomically } from '../../formats/atomic'
import { sha256OfText } from '../../formats/sha256'

/** Holds one note on each line, about how the files were chosen. */
const NOTES = '.notes'
const PARENT = /[/\\](files-[\da-f]{12}|hub-[\da-f]{12}[/\\][\da-f]{12})$/
const SYSTEM_FILE = /^(\._.*|\.pictures|\.DS_Store|Thumbs\.db|desktop\.ini)$/i

export const subfolderOf = (index: number) => String(index + 1)

/** Where the copy of a sheet in `folder` keeps the picture that its rows call `reference`, wherever that was. */
export const storedPicture = (folder: string, reference: string) => join(folder, '.pictures', sha256OfText(reference))

/** A download that has no notes was made without regard to the dataset's splits. */
export const hasNotes = (folder: string) => existsSync(join(folder, NOTES))

export async function saveNotes(folder: string, notes: string[]): Promise<void> {
  await writeAtomically(join(folder, NOTES), (temporary) => writeFile(temporary, notes.join('\n')))
}

/** Lists the files of such a folder and passes on its notes. Returns undefined for any other folder. */
export async function listStoredFiles(path: string, onNote?: (note: string) => void): Promise<string[] | undefined> {
  if (!PARENT.test(dirname(path))) return undefined
  const notes = hasNotes(path) ? await readFile(join(path, NOTES), 'utf8') : ''
  for (const note of notes.split('\n')) if (note) onNote?.(note)
  const files = []
  const numbered = (await readdir(path)).filter((name) => /^\d+$/.test(name))
  for (const folder of numbered.sort((one, other) => Number(one) - Number(other))) {
    const names = await readdir(join(path, folder))
    const name = names.find((each) => !SYSTEM_FILE.test(each)) ?? names[0]
    if (name) files.push(join(path, folder, name))
  }
  return files.length > 0 ? files : undefined
}
