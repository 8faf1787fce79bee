/** One token of the tree of sequences. */
export interface Slot {
  token: number
  position: number
  cell: number
  parent: Slot | undefined
  children: Map<number, Slot>
  /** How many sequences hold it. */
  users: number
  /**
   * Whether a pass can go on from it: its keys and values, and its ancestors', are in their cells, and any recurrent
   * layers have a saved state for it.
   */
  resumable: boolean
}

/** The empty sequence, from which a tree grows. Trees can share a cache, but no token, so each adapter has its own. */
export function newRoot(): Slot {
  return { token: -1, position: -1, cell: -1, parent: undefined, children: new Map(), users: 1, resumable: true }
}
