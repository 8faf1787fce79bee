/** Notes the system prompt, the tools and a few of the prompts that a run is trained on, for its exports. */
import { type ChatRow, type DataRow, trainedReplies } from '../contract/dataset'
import { picturesIn } from '../contract/picture'
import type { PromptSample, TrainedPrompts } from '../contract/trained-prompts'
import type { Json } from '../formats/json'
import type { EncodedRow } from './chat-format'

const MAX_TOOLS = 100
/** Prompts are of one kind if they agree in having tools, pictures, a system prompt, earlier replies and results of tools. */
const SAMPLES_OF_A_KIND = 2

export class PromptRecorder {
  /** It is undefined before the first conversation, and null once two have differed or one has had none. */
  private system: string | null | undefined
  private readonly tools = new Map<string, Json>()
  private readonly samples = new Map<string, PromptSample[]>()

  /** Records a conversation. `tokensOf` gives the tokens of its prompt, and is called only if it becomes a sample. */
  add({ messages, tools }: ChatRow, tokensOf?: () => number[]): void {
    const system = messages[0]?.role === 'system' ? messages[0].content : null
    this.system = this.system === undefined || this.system === system ? system : null
    for (const tool of tools ?? []) if (this.tools.size < MAX_TOOLS) this.tools.set(JSON.stringify(tool), tool)

    const roles = ['system', 'assistant', 'tool'].map((wanted) => messages.some(({ role }) => role === wanted))
    const kind = [Boolean(tools?.length), picturesIn(messages).length > 0, ...roles].join()
    const others = this.samples.get(kind) ?? []
    if (!tokensOf || others.length === SAMPLES_OF_A_KIND) return
    this.samples.set(kind, [...others, { chat: { messages, ...(tools?.length && { tools }) }, tokens: tokensOf() }])
  }

  /** Records a row of data, with the examples that it was encoded as. Documents and tasks have no trained prompt. */
  addRow(row: DataRow, { examples, truncated }: EncodedRow): void {
    if ('text' in row || 'task' in row) return
    const { tools } = row
    if (truncated) return this.add({ messages: 'messages' in row ? row.messages : row.prompt, tools })
    if ('messages' in row) {
      // The last reply has the longest prompt, which holds any earlier calls and their results.
      const { tokens, trained } = examples.at(-1)!
      const messages = row.messages.slice(0, trainedReplies(row.messages).at(-1))
      return this.add({ messages, tools }, () => [...tokens.subarray(0, trained.lastIndexOf(0) + 1)])
    }
    const { tokens, trained } = examples[0]!
    const whole = [...row.prompt, ...('chosen' in row ? row.chosen : row.completion)]
    const reply = trainedReplies(whole).find((index) => index >= row.prompt.length)
    this.add({ messages: whole.slice(0, reply), tools }, () => [...tokens.subarray(0, trained.indexOf(1))])
  }

  get recorded(): TrainedPrompts {
    const samples = [...this.samples.values()].flat()
    return { ...(this.system && { system: this.system }), tools: [...this.tools.values()], samples }
  }
}
