/** Replaces the unloaded pictures of rows by checked ones. */
import { existsSync } from 'node:fs'
import { basename, dirname, relative } from 'node:path'
import { type DataRow, picturesOfRow } from '../../contract/dataset'
import type { Picture } from '../../contract/picture'
import { BadPicture, isDataUrl, pictureFromDataUrl, pictureFromFile } from '../../formats/picture-file'
import { RowProblem } from '../../formats/row-problem'
import { unsettled } from '../accounting/wording'
import type { DataSource } from '../cells'
import { mapMessages } from '../cleaning'
import { askToFetch, fetchedPicture, normalAddress } from './addresses'
import type { PictureFinder } from './finder'
import { isWebAddress } from './references'

const BRING_PICTURES = 'Keep the pictures beside the sheet. In the app, drop the folder that holds them both.'

export class PictureLoader {
  /** The addresses that have yet to be fetched. */
  private readonly addresses = new Set<string>()

  constructor(
    private readonly source: Pick<DataSource, 'signal' | 'onNote' | 'onPictureFile' | 'onAddresses' | 'ignore' | 'map'>,
  ) {}

  /** Returns the problem of the first picture that has one. The rest are still read, to find all their addresses. */
  async load<Row extends DataRow>(row: Row, finder: PictureFinder): Promise<Row | RowProblem> {
    const loaded = new Map<Picture, Picture>()
    let problem: RowProblem | undefined
    for (const picture of picturesOfRow(row)) {
      this.source.signal?.throwIfAborted()
      try {
        loaded.set(picture, await this.pictureAt(picture, finder))
      } catch (error) {
        if (!(error instanceof RowProblem)) throw error
        problem ??= error
      }
    }
    if (problem || loaded.size === 0) return problem ?? row
    return mapMessages(row, (messages) =>
      messages.map((each) =>
        each.pictures ? { ...each, pictures: each.pictures.map((one) => loaded.get(one)!) } : each,
      ),
    ) as Row
  }

  private async pictureAt({ path: reference, name }: Picture, finder: PictureFinder): Promise<Picture> {
    if (isDataUrl(reference)) return pictureFromDataUrl(reference, name)
    if (isWebAddress(reference)) return this.fetched(normalAddress(reference))
    const [path, other] = finder.find(reference)
    if (path === undefined) throw new BadPicture(reference, 'is missing', BRING_PICTURES)
    if (other !== undefined) {
      const [one, two] = [path, other].map((each) => relative(finder.folder, each))
      throw new BadPicture(reference, `could be ${one} or ${two}`, 'Give its whole path from the sheet.')
    }
    const { path: sheet, isFolder } = finder.origin
    if (!isFolder || existsSync(path)) this.source.onPictureFile?.({ sheet, reference, path })
    const folder = relative(finder.folder, dirname(path))
    if (!/[/\\]/.test(reference) && /^[^.]/.test(folder))
      this.source.onNote?.(`The pictures of ${basename(sheet)} were found in a folder beside it.`)
    return pictureFromFile(path, name ?? reference)
  }

  private async fetched(address: string): Promise<Picture> {
    const picture = await fetchedPicture(address)
    if (picture) return picture
    this.addresses.add(address)
    throw new BadPicture(address, 'has not been fetched', 'It is fetched only if you agree.')
  }

  /** Asks about the addresses that were met, once every row has been read. `columns` are those that gave pictures. */
  async finish(columns: string[]): Promise<void> {
    if (this.addresses.size === 0) return
    const { onAddresses, ignore = [], map } = this.source
    // A column that is mapped is read even if it is ignored.
    const withoutThem = columns.length > 0 && map?.image === undefined ? [...ignore, ...columns] : undefined
    const question = await askToFetch([...this.addresses], columns[0] ?? 'messages', withoutThem)
    if (!onAddresses) throw unsettled([question])
    onAddresses(question)
  }
}
