/** Tokenizes a run's data into its token files, and reports the rows that were truncated or left out. */
import { MAX_PROMPTS } from '../contract/comparison'
import { rm } from 'node:fs/promises'
import { type Accounting, type DataKind, describeRow, kindOf, type Message, type Rejection } from '../contract/dataset'
import { WhetstoneError } from '../contract/errors'
import { isRawText, type Method, methods } from '../contract/methods'
import type { DataSummary } from '../contract/run'
import type { TrainedPrompts } from '../contract/trained-prompts'
import { attempt, RowProblem } from '../formats/row-problem'
import { PromptTooLong } from '../tokenization/chat-format'
import { type Encoder, samplePrompt } from '../tokenization/encoder'
import { PLAIN_TEMPLATE } from '../tokenization/plain-template'
import { PromptRecorder } from '../tokenization/prompt-recorder'
import { type Example, TokenFile, writeTokenFile } from '../tokenization/token-file'
import { Ledger, withHeldOut } from './accounting/ledger'
import { checkSettled, describeFiles, describeUnused } from './accounting/wording'
import { type DataSource, nameOf } from './cells'
import { chooseHeldOut, fingerprint } from './held-out'
import { limits } from './limits'
import { nameOfAll, noUsableRows, rejectionOf } from './rejections'
import { checkKind, readRows } from './rows'
import { sampleRows } from './sample'
import { UnclearColumns } from './shapes/columns'
import { SURVEYED } from './survey'

export interface TokenizeJob {
  encoder: Encoder
  method: Method
  data: DataSource
  evalData?: DataSource
  evalFraction: number
  maxLength: number
  /** If `data` has more usable rows than this, a random sample of them is used. */
  maxRows?: number
  seed: number
  /** Refuses data with an open question about its columns. Scoring does not ask, since it trains nothing. */
  asks?: boolean
  trainOut: string
  evalOut: string
}

/**
 * Prompts are collected from the first `among` rows. `kept` of them are used for sample replies during training, and
 * `heldOut` of them for comparing models.
 */
const prompts = { among: 1000, kept: 8, heldOut: MAX_PROMPTS }

/**
 * What is recorded while one file is tokenized. Each window of a document counts as a row, so that even a single book
 * can be split into training and held-out data.
 */
class FileStats {
  /** The fingerprint of each usable row. */
  readonly fingerprints: number[] = []
  /** For each example, the fingerprint of its row. */
  readonly owners: number[] = []
  readonly rejected: Rejection[] = []
  readonly notes = new Set<string>()
  /** How many rows had a part that the chat template cannot render, by part. */
  readonly omitted = { tools: 0 }
  /** Sample prompts, keyed by the fingerprint of their row. */
  readonly prompts = new Map<number, Message[]>()
  readonly recorder = new PromptRecorder()
  unwanted = 0
  dropped = 0
  truncated = 0

  constructor(readonly ledger: Ledger) {}
}

function count(rows: number): string {
  return `${rows.toLocaleString('en')} ${rows === 1 ? 'row' : 'rows'}`
}

async function encodeFile(
  given: DataSource,
  out: string,
  { encoder, method, maxLength, seed, asks }: TokenizeJob,
  { maxRows, training }: { maxRows?: number | undefined; training?: Accounting },
): Promise<FileStats> {
  const source = { ...given, asText: isRawText(method) }
  const stats = new FileStats(new Ledger(source))
  let kind: DataKind | undefined
  /** A question comes before the check of the kind, since its answer may change the kind. */
  function check(): void {
    const { accounting } = stats.ledger
    if (asks) checkSettled(training ? withHeldOut(training, accounting) : accounting)
    if (kind) checkKind(source, kind, method)
  }

  async function* examples(): AsyncGenerator<Example> {
    let firstProblem: RowProblem | undefined
    let rows = 0
    const noting = { ...source, onNote: (note: string) => stats.notes.add(note) }
    for await (const read of maxRows ? sampleRows(noting, maxRows, seed) : readRows(noting)) {
      // Tokenizing a large file takes hours, so its first rows are checked as well as the whole.
      if (++rows === SURVEYED.rows) check()
      const { value } = read
      const reject = (problem: RowProblem) => {
        stats.ledger.add(read, undefined)
        firstProblem ??= problem
        if (++stats.dropped <= limits.rejections) stats.rejected.push(rejectionOf(read, problem))
      }
      if (value instanceof RowProblem) {
        reject(value)
        continue
      }
      kind = kindOf(value)
      if (kind !== methods[method].data) {
        stats.ledger.add(read, value)
        if (rows > SURVEYED.rows) check()
        continue
      }
      const encoded = attempt(() => encoder.encode(value, maxLength))
      if (encoded instanceof RowProblem) {
        reject(encoded)
        continue
      }
      stats.ledger.add(read, value)
      const units = 'text' in value ? encoded.examples.map((window) => [window]) : [encoded.examples]
      if (stats.prompts.size < prompts.among) stats.prompts.set(fingerprint(units[0]!), samplePrompt(value))
      for (const examples of units) {
        const key = fingerprint(examples)
        stats.fingerprints.push(key)
        stats.owners.push(...examples.map(() => key))
      }
      if ('label' in value && !value.label) stats.unwanted++
      stats.recorder.addRow(value, encoded)
      if (encoded.truncated) stats.truncated++
      for (const part of encoded.omitted) stats.omitted[part]++
      yield* encoded.examples
    }
    check()
    if (stats.fingerprints.length > 0) return
    const forLength =
      maxLength < encoder.contextLength
        ? 'Raise `max_length`, or shorten the prompts.'
        : 'Shorten the prompts, or choose a model with a longer context.'
    const hint = firstProblem instanceof PromptTooLong ? forLength : undefined
    throw noUsableRows(source, stats.dropped, stats.rejected, hint)
  }
  await writeTokenFile(out, examples())
  return stats
}

/**
 * Tokenizes the held-out file. The column map was chosen for the training file, so if it does not fit this file, the
 * columns are detected by name instead.
 */
async function encodeEvalFile(source: DataSource, job: TokenizeJob, training: Accounting): Promise<FileStats> {
  try {
    return await encodeFile(source, job.evalOut, job, { training })
  } catch (error) {
    if (!source.map || !(error instanceof WhetstoneError && error.cause instanceof UnclearColumns)) throw error
    return encodeFile({ ...source, map: undefined }, job.evalOut, job, { training })
  }
}

/** Splits the token file `whole` into a training file and a held-out file. Returns the held-out fingerprints. */
async function split(whole: string, stats: FileStats, job: TokenizeJob): Promise<Set<number>> {
  const heldOut = chooseHeldOut(stats.fingerprints, job.evalFraction, job.seed)
  using file = TokenFile.open(whole)
  function* side(held: boolean): Generator<Example> {
    for (const [index, owner] of stats.owners.entries()) {
      job.data.signal?.throwIfAborted()
      if (heldOut.has(owner) === held) yield file.read(index)
    }
  }
  await writeTokenFile(job.trainOut, side(false))
  if (heldOut.size > 0) await writeTokenFile(job.evalOut, side(true))
  return heldOut
}

function imbalance({ fingerprints, unwanted: bad }: FileStats): string | false {
  const good = fingerprints.length - bad
  if (good === 0 || bad === 0) return `Every reply is labelled ${bad === 0}, and \`kto\` learns best from both kinds.`
  const weight = good < bad ? 'desirable_weight' : 'undesirable_weight'
  const ratio = Math.max(good / bad, bad / good)
  return (
    ratio >= 3 &&
    `There are ${good} good replies and ${bad} bad ones. A \`${weight}\` near ${Math.round(ratio)} evens them out.`
  )
}

function warningsOf(source: DataSource, stats: FileStats, job: TokenizeJob): string[] {
  const of = (rows: number) => `${count(rows)} of ${nameOfAll(source)}`
  const limit = Math.min(job.maxLength, job.encoder.contextLength)
  const setting = limit < job.maxLength ? "the model's context length" : '`max_length`'
  const [first] = stats.rejected
  const { unused, files } = stats.ledger.accounting
  return [
    ...stats.notes,
    ...describeUnused(unused, nameOf(source)),
    ...stats.ledger.notes,
    ...describeFiles(files),
    first && `Left out ${of(stats.dropped)}. ${describeRow(first)}: ${first.reason}`,
    stats.truncated > 0 && `Cut off ${of(stats.truncated)} at ${limit} tokens, which is ${setting}.`,
    methods[job.method].data === 'labelled' && source === job.data && imbalance(stats),
    ...Object.entries(stats.omitted).map(
      ([part, rows]) => rows > 0 && `The model's chat template has no place for the ${part} in ${of(rows)}.`,
    ),
  ].filter((warning) => typeof warning === 'string')
}

function summarize(stats: FileStats, train_rows: number, eval_rows: number): DataSummary {
  return { train_rows, eval_rows, truncated: stats.truncated, dropped: stats.dropped, rejected: stats.rejected }
}

export async function tokenize(job: TokenizeJob): Promise<{
  summary: DataSummary
  warnings: string[]
  prompts: Message[][]
  held_out: Message[][]
  template: string | null
  trained_prompts: TrainedPrompts
}> {
  const { data, evalData } = job
  const splits = !evalData && job.evalFraction > 0
  // The rows to hold out can be chosen only once all have been seen.
  const whole = splits ? `${job.trainOut}.unsplit` : job.trainOut
  const stats = await encodeFile(data, whole, job, { maxRows: job.maxRows })
  const rows = stats.fingerprints.length
  const warnings = [...job.encoder.notes, ...warningsOf(data, stats, job)]
  const template = job.encoder.notes.length > 0 ? PLAIN_TEMPLATE : null

  if (evalData) {
    const held = await encodeEvalFile(evalData, job, stats.ledger.accounting)
    warnings.push(...warningsOf(evalData, held, job))
    const unseen = new Set(held.fingerprints)
    for (const key of stats.fingerprints) unseen.delete(key)
    const seen = held.fingerprints.filter((key) => !unseen.has(key)).length
    if (seen > 0) {
      warnings.push(
        `The training data repeats ${count(seen)} of ${nameOf(evalData)}, which flatters the held-out loss.`,
      )
    }
    return {
      summary: summarize(stats, rows, held.fingerprints.length),
      warnings,
      template,
      trained_prompts: stats.recorder.recorded,
      held_out: [...held.prompts.values()].slice(0, prompts.heldOut),
      prompts: [...held.prompts.values()].slice(0, prompts.kept),
    }
  }

  const heldOut = splits ? await split(whole, stats, job).finally(() => rm(whole, { force: true })) : new Set()
  const heldRows = stats.fingerprints.filter((key) => heldOut.has(key)).length
  const heldFirst = [...stats.prompts].sort(([one], [other]) => Number(heldOut.has(other)) - Number(heldOut.has(one)))
  if (splits && heldRows === 0) warnings.push('There are too few different rows to hold any out for scoring.')
  return {
    summary: summarize(stats, rows - heldRows, heldRows),
    warnings,
    template,
    trained_prompts: stats.recorder.recorded,
    held_out: heldFirst.flatMap(([row, messages]) => (heldOut.has(row) ? [messages] : [])).slice(0, prompts.heldOut),
    prompts: heldFirst.slice(0, prompts.kept).map(([, messages]) => messages),
  }
}
