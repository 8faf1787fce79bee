import { isTileToken } from '../formats/tile-tokens'

/** One token of the tree of sequences. */
export interface Slot {
  token: number
  /** What its parent knows it by: its token, or at the start of a picture's tile, the tile's name. */
  key: number | string
  position: number
  /** How far the pictures up to here make its M-RoPE position lag behind `position`. */
  lag: number
  cell: number
  parent: Slot | undefined
  children: Map<Slot['key'], Slot>
  /** How many sequences hold it. */
  users: number
  /**
   * Whether a pass can go on from it: its keys and values, and its ancestors', are in their cells, and any recurrent
   * layers have a saved state for it. A pass never starts inside a tile.
   */
  resumable: boolean
}

/** The empty sequence, from which a tree grows. Trees can share a cache, but no token, so each adapter has its own. */
export function newRoot(): Slot {
  const nowhere = { token: -1, key: -1, position: -1, lag: 0, cell: -1 }
  return { ...nowhere, parent: undefined, children: new Map(), users: 1, resumable: true }
}

/** How many of a sequence's slots a pass must take, to take `count`. It ends on text, so that its tiles are whole. */
export function pastTile(slots: readonly Slot[], count: number): number {
  while (count < slots.length && isTileToken(slots[count - 1]!.token)) count++
  return Math.min(count, slots.length)
}
