import type { Prompt } from '../contract/task'
import { attempt, RowProblem } from '../formats/row-problem'
import type { ChatFormat } from '../tokenization/chat-format'
import { type LabelNode, labelTree } from './label-tree'

interface Labels {
  tree: LabelNode
  /** The number of tokens in the longest label. */
  longest: number
}

/** Tokenizes prompts, and the labels that may follow them, exactly as training does. */
export class LabelFormat {
  /** By whether the prompt offers tools, since a model may have another template for those. */
  private readonly known = new Map<boolean, Labels>()

  constructor(
    private readonly format: ChatFormat,
    private readonly labels: readonly string[],
  ) {}

  /** Returns a `RowProblem` if the template refuses the prompt, or if some label would not fit after it. */
  encode(prompt: Prompt): { tokens: number[]; labels: LabelNode } | RowProblem {
    return attempt(() => {
      const tokens = this.format.prompt(prompt)
      const { tree, longest } = this.labelsAfter(prompt)
      const { contextLength } = this.format
      if (tokens.length + longest <= contextLength) return { tokens, labels: tree }
      throw new RowProblem(`It leaves no room for a label in this model's context of ${contextLength} tokens.`)
    })
  }

  private labelsAfter({ tools }: Prompt): Labels {
    const hasTools = Boolean(tools?.length)
    if (!this.known.has(hasTools)) {
      const replies = this.labels.map((content) => {
        const messages = [{ role: 'user', content: 'Question' } as const, { role: 'assistant', content } as const]
        const { examples, truncated } = this.format.encode({ messages, tools })
        if (truncated) throw new RowProblem("One of the labels is too long for this model's context.")
        const { tokens, trained } = examples[0]!
        return [...tokens.subarray(trained.indexOf(1))]
      })
      this.known.set(hasTools, { tree: labelTree(replies), longest: Math.max(...replies.map(({ length }) => length)) })
    }
    return this.known.get(hasTools)!
  }
}
