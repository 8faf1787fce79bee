import type { LabelNode } from './label-tree'

/**
 * The most choices that one prompt may explore after its greedy label. A trained model rarely needs two. An untuned one
 * spreads its probability so evenly that it would visit most of the tree.
 */
export const MAX_DETOURS = 8

/** A node that the search has reached. `after` is the caller's record of the tokens before it. */
export interface Branch<Context> {
  node: LabelNode
  logProbability: number
  after: Context
}

export interface Choice {
  /** The index of the likeliest label. */
  label: number
  /** That label's log-probability, followed by that of each other branch that was reached, likeliest first. */
  log_probabilities: number[]
}

/**
 * Finds the likeliest label for one prompt. A label's probability is that of sampling it under a grammar of the labels:
 * at each choice, the softmax is over the tokens that lead to a label. The search follows the likeliest tokens to a
 * first label. It then opens, best first, the branches that are likelier than the best label so far, since only those
 * can hold a better one.
 */
export class LabelSearch<Context> {
  /** The branches that have not been opened, likeliest first. Their probabilities sum to 1. */
  private frontier: Branch<Context>[]
  private greedy: Branch<Context> | undefined
  private detours = 0

  constructor(root: LabelNode, prompt: Context) {
    this.greedy = { node: root, logProbability: 0, after: prompt }
    this.frontier = [this.greedy]
  }

  /** The branch whose choice is needed next, or undefined when the search is over. */
  get next(): Branch<Context> | undefined {
    if (this.greedy && isOpen(this.greedy)) return this.greedy
    const best = this.frontier[0]!
    return isOpen(best) && this.detours < MAX_DETOURS ? best : undefined
  }

  /** Opens `next`, given the logit of each of its children's first tokens. */
  advance(logits: readonly number[], after: Context): void {
    const opened = this.next!
    const largest = Math.max(...logits)
    const logTotal = Math.log(logits.reduce((total, logit) => total + Math.exp(logit - largest), 0))
    const children = opened.node.children.map((node, index) => {
      return { node, logProbability: opened.logProbability + (logits[index]! - largest - logTotal), after }
    })
    if (opened === this.greedy) this.greedy = children[logits.indexOf(largest)]
    else this.detours++
    this.frontier = [...this.frontier.filter((branch) => branch !== opened), ...children].sort(
      (one, other) => other.logProbability - one.logProbability,
    )
  }

  get choice(): Choice {
    const best = this.frontier.find((branch) => !isOpen(branch))!
    const ranked = [best, ...this.frontier.filter((branch) => branch !== best)]
    return { label: best.node.label, log_probabilities: ranked.map(({ logProbability }) => logProbability) }
  }
}

const isOpen = ({ node }: Branch<unknown>) => node.children.length > 0
