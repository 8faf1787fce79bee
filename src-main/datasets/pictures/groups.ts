import { type DataRow, picturesOfRow } from '../../contract/dataset'
import { fingerprint } from '../held-out'

const keyOf = (text: string) => fingerprint([{ tokens: text }])

/** Keeps the rows that share a picture on one side of the split, whatever each of them asks about it. */
export class PictureGroups {
  /** The hashes of the pictures of each row that has any, by its index. */
  private readonly hashes = new Map<number, string[]>()
  private rows = 0

  add(row: DataRow): void {
    const hashes = picturesOfRow(row).map(({ sha256 }) => sha256)
    if (hashes.length > 0) this.hashes.set(this.rows, hashes)
    this.rows++
  }

  /** Takes a key for each row, and gives the rows that belong together the same one. */
  keysFor(keys: number[]): number[] {
    if (this.hashes.size === 0) return keys
    const uses = new Map<string, number>()
    for (const hashes of this.hashes.values())
      for (const hash of new Set(hashes)) uses.set(hash, (uses.get(hash) ?? 0) + 1)
    // A picture in most rows, such as a legend to compare with, would leave nothing to hold out.
    const tellingOf = (hashes: string[] = []) => hashes.filter((hash) => uses.get(hash)! <= this.rows / 2)

    // This is union-find. A group is named by its lowest hash, so the order of the rows does not matter.
    const parents = new Map<string, string>()
    function rootOf(hash: string): string {
      let root = hash
      while (parents.has(root)) root = parents.get(root)!
      if (root !== hash) parents.set(hash, root)
      return root
    }
    for (const hashes of this.hashes.values()) {
      const [lowest, ...others] = [...new Set(tellingOf(hashes).map(rootOf))].sort()
      for (const other of others) parents.set(other, lowest!)
    }
    return keys.map((key, row) => {
      const [hash] = tellingOf(this.hashes.get(row))
      return hash === undefined ? key : keyOf(rootOf(hash))
    })
  }
}
