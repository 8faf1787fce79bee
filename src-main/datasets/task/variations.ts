/**
 * Data augmentation for JSON answers that copy values from their prompts, known as mention replacement. A variation of
 * a row has the values of other rows in its prompt and its answer, so the model must learn to read a value from its
 * context, and cannot just remember the row.
 */
import type { CopiedFields } from '../../contract/copied-fields'
import type { ChatRow } from '../../contract/dataset'
import type { TaskExample } from '../../contract/task'
import { isObject, type Json, parseJson } from '../../formats/json'
import type { Random } from '../../formats/random'
import { attempt, RowProblem } from '../../formats/row-problem'
import { holdsWords } from '../../formats/words'

/** With fewer rows of a kind than this, it is unclear which of their values can stand in for each other. */
const MIN_ALIKE_ROWS = 10
/** A JSON string, and the colon that follows it if it is a key. */
const STRING = /("(?:[^"\\]|\\.)*")(\s*:)?/g

interface Leaf {
  /** The keys that lead to it, as JSON, with null for any item of a list. */
  path: string
  value: Json
}

/** A value that stands once in the prompt, from index `at`. `literal` is how the answer spells it. */
interface Mention {
  path: string
  value: string
  literal: string
  at: number
}

/** `kind` stands for the parts of the answer that are not copied, such as an intent. */
interface Template {
  example: TaskExample
  kind: string
  mentions: Mention[]
}

function leavesOf(value: Json, path: (string | null)[] = []): Leaf[] {
  if (Array.isArray(value)) return value.flatMap((item) => leavesOf(item, [...path, null]))
  if (isObject(value)) return Object.entries(value).flatMap(([key, item]) => leavesOf(item, [...path, key]))
  return [{ path: JSON.stringify(path), value }]
}

/** It is undefined unless the row is one question and a plain JSON answer, since other turns may name the values. */
function templateOf(example: TaskExample, copied: CopiedFields): Template | undefined {
  const { messages, answer } = example
  const turns = messages.filter(({ role }) => role !== 'system')
  const parsed = attempt(() => parseJson(answer.content, 'The answer'))
  if (turns.length !== 1 || answer.reasoning_content || answer.tool_calls || parsed instanceof RowProblem) return
  // A picture may show the values, and would still show the old ones.
  if (turns[0]!.pictures) return

  const prompt = messages.at(-1)!.content
  const paths = new Set(copied.paths.map((path) => JSON.stringify(path)))
  const leaves = leavesOf(parsed)
  const isCopied = ({ path, value }: Leaf) => paths.has(path) && typeof value === 'string'
  const literals = new Map([...answer.content.matchAll(STRING)].map(([, text]) => [JSON.parse(text!) as string, text!]))
  const found = leaves.filter(isCopied).map(({ path, value }) => {
    const text = value as string
    return { path, value: text, literal: literals.get(text)!, at: prompt.indexOf(text) }
  })
  const overlap = (one: Mention, other: Mention) =>
    one.at < other.at + other.value.length && other.at < one.at + one.value.length
  const isClear = (mention: Mention) =>
    mention.at >= 0 &&
    prompt.lastIndexOf(mention.value) === mention.at &&
    (!copied.whole_words || holdsWords(prompt, mention.value)) &&
    leaves.filter(({ value }) => value === mention.value).length === 1 &&
    !found.some((other) => other !== mention && overlap(mention, other))

  // A null says only that a field is absent, which does not make the row another kind.
  const rest = leaves.filter((leaf) => !isCopied(leaf) && leaf.value !== null).map((leaf) => JSON.stringify(leaf))
  const mentions = found.filter(isClear).sort((one, other) => one.at - other.at)
  return { example, kind: [...new Set(rest)].sort().join(), mentions }
}

export class Variations {
  private readonly templates: (Template | undefined)[]
  /** The mentions of each field, among the rows of each kind. */
  private readonly pools = new Map<string, Mention[]>()

  /**
   * A value is only taken from a row whose answer is the same apart from its copied values. So a field that follows from
   * a value, such as a product's category, stays right.
   */
  constructor(examples: TaskExample[], copied: CopiedFields) {
    // A single copied field may be the answer to a question about the text, which another value would make nonsense of.
    const all = examples.map((example) => (copied.paths.length > 1 ? templateOf(example, copied) : undefined))
    const alike = new Map<string, number>()
    for (const template of all) if (template) alike.set(template.kind, (alike.get(template.kind) ?? 0) + 1)
    this.templates = all.map((template) =>
      template?.mentions.length && alike.get(template.kind)! >= MIN_ALIKE_ROWS ? template : undefined,
    )
    for (const { kind, mentions } of this.templates.filter((template) => template !== undefined)) {
      for (const mention of mentions) {
        if (!this.pools.has(kind + mention.path)) this.pools.set(kind + mention.path, [])
        this.pools.get(kind + mention.path)!.push(mention)
      }
    }
  }

  /** How many of the rows can be varied. */
  get count(): number {
    return this.templates.filter(Boolean).length
  }

  /** A new variation of the row at `index`, or undefined if that row cannot be varied. */
  of(index: number, random: Random): ChatRow | undefined {
    const template = this.templates[index]
    if (!template) return undefined
    const { messages, answer, tools } = template.example
    const question = messages.at(-1)!
    const literals = new Map<string, string>()
    let [content, end] = ['', 0]
    for (const { path, value, literal, at } of template.mentions) {
      const pool = this.pools.get(template.kind + path)!
      const other = pool[Math.floor(random.next() * pool.length)]!
      content += question.content.slice(end, at) + other.value
      end = at + value.length
      literals.set(literal, other.literal)
    }
    const reply = answer.content.replace(STRING, (all, text: string, colon) =>
      colon ? all : (literals.get(text) ?? all),
    )
    const asked = { ...question, content: content + question.content.slice(end) }
    return { messages: [...messages.slice(0, -1), asked, { ...answer, content: reply }], ...(tools && { tools }) }
  }
}
