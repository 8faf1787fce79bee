/** Builds a run's `TaskSpec` from its training rows. */
import type { JsonSchema } from '../../contract/agent'
import type { Message } from '../../contract/dataset'
import { identityText } from '../../contract/picture'
import type { TaskExample, TaskSpec } from '../../contract/task'
import type { TaskKind } from '../../contract/task-kind'
import type { Json } from '../../formats/json'
import { fingerprint } from '../held-out'
import { structureIn } from './answers'
import { CopyInference } from './copied'
import { SchemaInference } from './schema'
import { counted, RowCount, rowAt } from './wording'

/** How many rows are kept to put in a prompt. Rows up to `preferred` characters come first, and none is over `most`. */
const SHOTS = { count: 8, preferred: 600, most: 4000 }
/** In finding the commonest answer, only this many distinct ones are counted. */
const MAX_COUNTED_ANSWERS = 100_000

export interface SpecOptions {
  kind: TaskKind
  /** Whether replies have reasoning or a code fence around the answer, and so get no inferred schema. */
  isWrapped: boolean
  /** How many labels there are. With few, each is shown in several rows. */
  labels?: number | undefined
  /** The person's own schema, and a function that describes how a value fails to fit it. */
  given?: { schema: JsonSchema; violation: (value: Json) => string | null } | undefined
}

interface Shot {
  example: TaskExample
  answerKey: number
  rank: number
}

/** How many of `all` have the same answer and a better rank. */
const turnOf = ({ answerKey, rank }: Shot, all: Shot[]) =>
  all.filter((other) => other.answerKey === answerKey && other.rank < rank).length

export class SpecBuilder {
  private readonly inference = new SchemaInference()
  private readonly copies = new CopyInference()
  private readonly labels = new Map<string, number>()
  private readonly counts = new Map<number, number>()
  private commonest: { answer: Message; rows: number; key: number } | undefined
  /** The best rows so far for each of a few answers. A lower rank is better. */
  private shots: Shot[] = []
  private longest = 0
  private readonly malformed = new RowCount()
  private readonly misfits: { rows: number; first?: string } = { rows: 0 }

  constructor(private readonly options: SpecOptions) {}

  /** `key` is the fingerprint of the row's prompt, and `tokens` the length of its longest reply. */
  add(example: TaskExample, key: number, tokens: number): void {
    const { reasoning_content: _, ...answer } = example.answer
    this.longest = Math.max(this.longest, tokens)
    if (this.options.kind === 'labels') this.labels.set(answer.content, (this.labels.get(answer.content) ?? 0) + 1)
    const isSound = this.options.kind !== 'json' || this.addJson(example)

    const answerKey = fingerprint([{ tokens: JSON.stringify(answer) }])
    const rows = (this.counts.get(answerKey) ?? 0) + 1
    if (rows > 1 || this.counts.size < MAX_COUNTED_ANSWERS) this.counts.set(answerKey, rows)
    const best = this.commonest
    if (!best || rows > best.rows || (rows === best.rows && answerKey < best.key))
      this.commonest = { answer, rows, key: answerKey }
    if (isSound) this.offerShot(example, answerKey, key)
  }

  /** Returns whether the answer is well formed, and fits the schema if one was given. */
  private addJson({ answer, messages, place }: TaskExample): boolean {
    const value = structureIn(answer.content)
    if (value === undefined) {
      this.malformed.add(place)
      return false
    }
    const { given } = this.options
    const prompt = messages.findLast(({ role }) => role === 'user')!.content
    if (!given) this.inference.add(value, prompt)
    this.copies.add(value, prompt)
    const violation = given?.violation(value)
    if (!violation) return true
    this.misfits.rows++
    this.misfits.first ??= `In ${rowAt(place)}, ${violation}`
    return false
  }

  /** A fingerprint serves as a random rank that does not depend on the order of the file. */
  private offerShot(example: TaskExample, answerKey: number, key: number): void {
    const { length } = identityText([example.messages.filter(({ role }) => role !== 'system'), example.answer])
    if (length > SHOTS.most) return
    const rank = key + (length > SHOTS.preferred ? 2 ** 48 : 0)
    if (this.shots.some((shot) => shot.rank === rank)) return
    const each = Math.max(1, Math.floor(SHOTS.count / (this.options.labels ?? Infinity)))
    this.shots = [...this.shots, { example, answerKey, rank }]
      .sort((one, other) => one.rank - other.rank)
      .filter((shot, _, all) => turnOf(shot, all) < each)
      .slice(0, SHOTS.count)
  }

  get spec(): TaskSpec {
    const { kind, isWrapped, given } = this.options
    const labels = [...this.labels]
      .map(([label, rows]) => ({ label, rows }))
      .sort((one, other) => other.rows - one.rows || (one.label < other.label ? -1 : 1))
    const schema = kind === 'json' && (given || !isWrapped) && (given?.schema ?? this.inference.schema)
    const { copied } = this.copies
    return {
      version: 1,
      kind,
      ...(kind === 'labels' && { labels }),
      ...(schema && { schema, ...(copied && { copied }) }),
      // A held-out answer may be longer than any that was trained.
      max_tokens: Math.ceil(1.25 * this.longest) + 8,
      commonest: this.commonest!.answer,
      // Every answer comes once before any comes twice, since a prompt may have room for only the first rows.
      shots: this.shots
        .toSorted((one, other) => turnOf(one, this.shots) - turnOf(other, this.shots))
        .map(({ example }) => example),
    }
  }

  get warnings(): string[] {
    const { malformed, misfits } = this
    const { kind, isWrapped, given } = this.options
    return [
      malformed.first !== undefined &&
        `The answer is not a JSON object or list in ${counted(malformed.rows, 'training row')}, first in ${rowAt(malformed.first)}. Such answers are trained as they are, so correct or remove them.`,
      misfits.first !== undefined &&
        `The answer does not fit \`schema\` in ${counted(misfits.rows, 'training row')}. ${misfits.first}`,
      kind === 'json' &&
        isWrapped &&
        !given &&
        'The JSON answers follow reasoning or are in code fences, so replies are not held to a schema.',
    ].filter((warning) => warning !== false)
  }
}
