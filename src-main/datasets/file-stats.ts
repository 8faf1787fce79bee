/** What is counted while a file is tokenized, and the warnings that follow from it. */
import { describeRow, type Message, type Rejection } from '../contract/dataset'
import type { Picture } from '../contract/picture'
import type { DataSummary } from '../contract/run'
import { PromptRecorder } from '../tokenization/prompt-recorder'
import type { Example } from '../tokenization/token-file'
import type { Ledger } from './accounting/ledger'
import { describeFiles, describeUnused } from './accounting/wording'
import { type DataSource, nameOf } from './cells'
import { nameOfAll } from './rejections'
import { promptKey } from './task/examples'
import type { Conversations } from './task/run-task'
import { counted } from './task/wording'
import { UnansweredPrompts } from './unanswered'

/**
 * What is recorded while one file is tokenized. Each window of a document counts as a row, so that even a single book
 * can be split into training and held-out data.
 */
export class FileStats {
  /** The fingerprint of each usable row. */
  readonly fingerprints: number[] = []
  /** For each example, the fingerprint of its row. */
  readonly owners: number[] = []
  /** The prompts that a teacher is to answer. They are among the examples, but not among the `fingerprints`. */
  readonly unanswered = new UnansweredPrompts()
  readonly rejected: Rejection[] = []
  readonly notes = new Set<string>()
  /** How many rows had a part that the chat template cannot render, by part. */
  readonly omitted = { tools: 0 }
  /** Sample prompts, keyed by the fingerprint of their row. */
  readonly prompts = new Map<number, Message[]>()
  /** The pictures of the usable rows, by their hashes. */
  readonly pictures = new Map<string, Picture>()
  readonly recorder = new PromptRecorder()
  unwanted = 0
  dropped = 0
  truncated = 0

  constructor(
    readonly ledger: Ledger,
    readonly conversations: Conversations,
  ) {}

  /** How many rows are usable, with the unanswered prompts. */
  get rows(): number {
    return this.fingerprints.length + this.unanswered.fingerprints.length
  }

  /** How many of those have one of the `chosen` fingerprints. */
  rowsAmong(chosen: Set<number>): number {
    return this.fingerprints.concat(this.unanswered.fingerprints).filter((key) => chosen.has(key)).length
  }

  addUnanswered(messages: Message[], { tokens }: Example, fingerprint: number, system: string | undefined): void {
    this.unanswered.add(fingerprint, promptKey(messages, system))
    this.recorder.add({ messages }, () => [...tokens])
  }
}

export function imbalance({ fingerprints, unwanted: bad }: FileStats): string | false {
  const good = fingerprints.length - bad
  if (good === 0 || bad === 0) return `Every reply is labelled ${bad === 0}, and \`kto\` learns best from both kinds.`
  const weight = good < bad ? 'desirable_weight' : 'undesirable_weight'
  const ratio = Math.max(good / bad, bad / good)
  return (
    ratio >= 3 &&
    `There are ${good} good replies and ${bad} bad ones. A \`${weight}\` near ${Math.round(ratio)} evens them out.`
  )
}

export function warningsOf(source: DataSource, stats: FileStats, maxLength: number, contextLength: number): string[] {
  const of = (rows: number) => `${counted(rows, 'row')} of ${nameOfAll(source)}`
  const limit = Math.min(maxLength, contextLength)
  const setting = limit < maxLength ? "the model's context length" : '`max_length`'
  const [first] = stats.rejected
  const { unused, files } = stats.ledger.accounting
  return [
    ...stats.notes,
    ...describeUnused(unused, nameOf(source)),
    ...stats.ledger.notes,
    ...describeFiles(files),
    stats.unanswered.note(nameOfAll(source)),
    first && `Left out ${of(stats.dropped)}. ${describeRow(first)}: ${first.reason}`,
    stats.truncated > 0 && `Cut off ${of(stats.truncated)} at ${limit} tokens, which is ${setting}.`,
    ...Object.entries(stats.omitted).map(
      ([part, rows]) => rows > 0 && `The model's chat template has no place for the ${part} in ${of(rows)}.`,
    ),
  ].filter((warning) => typeof warning === 'string')
}

export function summarize(stats: FileStats, train_rows: number, eval_rows: number): DataSummary {
  return { train_rows, eval_rows, truncated: stats.truncated, dropped: stats.dropped, rejected: stats.rejected }
}
