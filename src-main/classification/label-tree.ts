/**
 * The labels' tokens as a radix tree. A node stands for the labels that begin with the tokens on the way to it, and has
 * a choice to make among its children unless only one label is left.
 */
export interface LabelNode {
  /** The token that chooses this node, followed by those that all of its labels go on with. */
  tokens: number[]
  /** The index of the first of its labels. */
  label: number
  /** Empty when one label is left. */
  children: LabelNode[]
}

/**
 * Each label's tokens end with the token that ends a reply, so none is a prefix of another. Labels with the same tokens
 * cannot be told apart, and the first stands for them all.
 */
export function labelTree(labels: readonly (readonly number[])[]): LabelNode {
  function nodeOf(members: number[], from: number): LabelNode {
    const label = members[0]!
    const own = labels[label]!
    let end = from
    while (end < own.length && members.every((member) => labels[member]![end] === own[end])) end++
    const branches = new Map<number | undefined, number[]>()
    for (const member of end < own.length ? members : []) {
      const token = labels[member]![end]
      branches.set(token, [...(branches.get(token) ?? []), member])
    }
    return { tokens: own.slice(from, end), label, children: [...branches.values()].map((group) => nodeOf(group, end)) }
  }
  return nodeOf([...labels.keys()], 0)
}
