/** Finds the file that a sheet's path means. Sheets are often written on another computer, or beside their pictures. */
import { readdirSync, statSync } from 'node:fs'
import { basename, dirname, isAbsolute, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { isPictureName } from '../../contract/picture'
import { storedPicture } from '../files/stored-folder'
import { wordsOf } from '../files/file-names'

/** Where rows came from: a sheet, or a folder of pictures. */
export interface Origin {
  path: string
  isFolder: boolean
}

const PICTURES_FOLDER = /^(images?|imgs?|pictures?|pics|photos?)$/
/** A sheet among more folders than this is not taken to be about them. */
const MAX_SUBFOLDERS = 1000

const folded = (name: string) => name.normalize('NFC').toLowerCase()
const withoutExtension = (name: string) => name.replace(/\.[^.]*$/, '')

function statusOf(path: string) {
  try {
    return statSync(path)
  } catch {
    return undefined
  }
}

function localPath(reference: string): string {
  try {
    return /^file:/i.test(reference) ? fileURLToPath(reference) : reference
  } catch {
    return reference.slice('file://'.length)
  }
}

export class PictureFinder {
  /** For each folder that has been listed, its entries by their folded names. A picture is also there by its stem. */
  private readonly listings = new Map<string, Map<string, string[]>>()
  private nearby: string[] | undefined
  readonly folder: string

  constructor(readonly origin: Origin) {
    this.folder = origin.isFolder ? origin.path : dirname(origin.path)
  }

  /** Returns the files that `reference` could mean. More than one means that it is ambiguous. */
  find(reference: string): string[] {
    if (this.origin.isFolder) return [join(this.folder, reference)]
    const path = localPath(reference)
    const exact = [storedPicture(this.folder, reference), isAbsolute(path) ? path : join(this.folder, path)]
    const file = exact.find((each) => statusOf(each)?.isFile())
    if (file) return [file]

    const names = path.split(/[/\\]+/).filter((name) => name !== '' && name !== '.')
    if (/^([/\\]|[a-z]:)/i.test(path)) {
      // A path from another computer. The longest end of it that is here is taken.
      const ends = [...names.keys()].slice(-8).map((start) => this.under(this.folder, names.slice(start)))
      return ends.find((found) => found.length > 0) ?? []
    }
    const own = this.under(this.folder, names)
    if (own.length > 0) return own
    const beside = (this.nearby ??= this.foldersBeside()).flatMap((folder) => this.under(folder, names))
    return beside.length > 0 || names.length < 2 ? beside : this.under(dirname(this.folder), names)
  }

  private listing(folder: string): Map<string, string[]> {
    let listing = this.listings.get(folder)
    if (listing) return listing
    this.listings.set(folder, (listing = new Map<string, string[]>()))
    let names: string[] = []
    try {
      names = readdirSync(folder).sort()
    } catch {
      // What cannot be listed holds nothing to find.
    }
    for (const name of names)
      for (const key of isPictureName(name) ? [name, withoutExtension(name)] : [name])
        listing.set(folded(key), [...(listing.get(folded(key)) ?? []), name])
    return listing
  }

  /** Follows `names` down from `folder`, in any letter case. */
  private under(folder: string, [name, ...rest]: string[]): string[] {
    if (name === undefined) return statusOf(folder)?.isFile() ? [folder] : []
    const entries = name === '..' ? [name] : (this.listing(folder).get(folded(name)) ?? [])
    const found = (entries.includes(name) ? [name] : entries).flatMap((entry) => this.under(join(folder, entry), rest))
    return found.filter((path) => rest.length > 0 || isPictureName(path) || folded(basename(path)) === folded(name))
  }

  private subfolders(folder: string): string[] {
    const names = new Set([...this.listing(folder).values()].flat())
    return [...names]
      .filter((name) => !name.startsWith('.') && !isPictureName(name))
      .map((name) => join(folder, name))
      .filter((path) => statusOf(path)?.isDirectory())
  }

  /**
   * The folders that a sheet may mean without naming them. If one is named like the sheet, or else like `images`, no
   * other is searched, since it may hold masks or another split under the same names.
   */
  private foldersBeside(): string[] {
    const words = wordsOf(withoutExtension(basename(this.origin.path)))
    const isNamesake = (path: string) =>
      wordsOf(basename(path))
        .filter((word) => !PICTURES_FOLDER.test(word))
        .some((word) => words.includes(word))
    const isForPictures = (path: string) => wordsOf(basename(path)).some((word) => PICTURES_FOLDER.test(word))
    const own = this.subfolders(this.folder)
    if (own.length > MAX_SUBFOLDERS) return []
    const forPictures = own.filter(isForPictures)
    const namesakes = [...own, ...forPictures.flatMap((path) => this.subfolders(path))].filter(isNamesake)
    if (namesakes.length > 0) return namesakes
    return forPictures.length > 0 ? forPictures : [...own, join(this.folder, '..', 'images')]
  }
}
