/** Tokenizes a run's data into its token files, and reports the rows that were truncated or left out. */
import { MAX_PROMPTS } from '../contract/comparison'
import { rm } from 'node:fs/promises'
import { type Accounting, type DataKind, type Message, picturesOfRow } from '../contract/dataset'
import { WhetstoneError } from '../contract/errors'
import { isRawText, type Method, methods } from '../contract/methods'
import type { DataSummary } from '../contract/run'
import type { TaskSpec } from '../contract/task'
import type { TrainedPrompts } from '../contract/trained-prompts'
import { attempt, RowProblem } from '../formats/row-problem'
import { type EncodedRow, PromptTooLong } from '../tokenization/chat-format'
import { type Encoder, samplePrompt } from '../tokenization/encoder'
import { writePictureList } from '../tokenization/pictures/list-file'
import { PLAIN_TEMPLATE } from '../tokenization/plain-template'
import { isUnanswered } from '../tokenization/teacher-work'
import { type Example, TokenFile, writeTokenFile } from '../tokenization/token-file'
import { Ledger, withHeldOut } from './accounting/ledger'
import { checkSettled } from './accounting/wording'
import { augment } from './augment'
import { type DataSource, nameOf } from './cells'
import { FileStats, imbalance, summarize, warningsOf } from './file-stats'
import { fingerprint } from './held-out'
import { limits } from './limits'
import { nameOfAll, noUsableRows, rejectionOf } from './rejections'
import { checkKind, kindFor, readHeldOut, readRows } from './rows'
import { sampleRows } from './sample'
import { type RowSource, SURVEYED } from './survey'
import { Conversations, findAnyTask, type TaskOptions } from './task/run-task'
import { counted } from './task/wording'
import { picturesForTeacher } from './unanswered'

export interface TokenizeJob {
  encoder: Encoder
  method: Method
  data: RowSource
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
  /** The keys of the prompts to hold out, in place of `evalFraction`. */
  heldOutKeys?: number[] | undefined
  task?: TaskOptions
  /** Where to write variations of the training rows, if any can be made. */
  variationsOut?: string | undefined
}

/**
 * Prompts are collected from the first `among` rows. `kept` of them are used for sample replies during training, and
 * `heldOut` of them for comparing models.
 */
const prompts = { among: 1000, kept: 8, heldOut: MAX_PROMPTS }

/** The encoder cuts a conversation to `limit`, but gives an unanswered prompt whole. */
function withRoomForReply(encoded: EncodedRow, limit: number): EncodedRow {
  if (!encoded.examples.some((example) => isUnanswered(example) && example.tokens.length >= limit)) return encoded
  throw new PromptTooLong(`Its prompt alone fills the limit of ${limit} tokens, which leaves no room for a reply.`)
}

async function encodeFile(
  given: DataSource,
  out: string,
  { encoder, method, maxLength, seed, asks }: TokenizeJob,
  {
    conversations,
    maxRows,
    training,
  }: { conversations: Conversations; maxRows?: number | undefined; training?: Accounting },
): Promise<FileStats> {
  const source: RowSource = { ...given, asText: isRawText(method) }
  const stats = new FileStats(new Ledger(source), conversations)
  let kind: DataKind | undefined
  /** A question comes before the check of the kind, since its answer may change the kind. */
  function check(): void {
    const { accounting } = stats.ledger
    if (asks) checkSettled(training ? withHeldOut(training, accounting) : accounting)
    if (kind) checkKind(source, kind, method)
  }

  async function* examples(): AsyncGenerator<Example> {
    let firstProblem: RowProblem | undefined
    let [rows, hasPictures] = [0, false]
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
      kind = kindFor(value, source)
      if (kind !== methods[method].data) {
        stats.ledger.add(read, value)
        if (rows > SURVEYED.rows) check()
        continue
      }
      hasPictures ||= picturesOfRow(value).length > 0
      if (source.keepsPrompts && hasPictures) throw picturesForTeacher(source.path)
      const encoded = attempt(() =>
        withRoomForReply(encoder.encode(value, maxLength), Math.min(maxLength, encoder.contextLength)),
      )
      if (encoded instanceof RowProblem) {
        reject(encoded)
        continue
      }
      stats.ledger.add(read, value)
      const units = 'text' in value ? encoded.examples.map((window) => [window]) : [encoded.examples]
      if (stats.prompts.size < prompts.among) stats.prompts.set(fingerprint(units[0]!), samplePrompt(value))
      for (const examples of units) {
        const key = fingerprint(examples)
        if ('task' in value) stats.addUnanswered(value.task.prompt, examples[0]!, key, source.system)
        else stats.fingerprints.push(key)
        stats.owners.push(...examples.map(() => key))
      }
      if (!('task' in value)) conversations.tally.groups.add(value)
      if ('messages' in value) conversations.add(value, read, encoded.examples)
      if ('label' in value && !value.label) stats.unwanted++
      for (const picture of picturesOfRow(value)) stats.pictures.set(picture.sha256, picture)
      stats.recorder.addRow(value, encoded)
      if (encoded.truncated) stats.truncated++
      for (const part of encoded.omitted) stats.omitted[part]++
      yield* encoded.examples
    }
    check()
    if (stats.owners.length > 0) return
    const forLength =
      (maxLength < encoder.contextLength
        ? 'Raise `max_length`, or shorten the prompts.'
        : 'Shorten the prompts, or choose a model with a longer context.') +
      (hasPictures ? ' Their pictures count too, and `image_size` sets how many tokens those take.' : '')
    const hint = firstProblem instanceof PromptTooLong ? forLength : undefined
    throw noUsableRows(source, stats.dropped, stats.rejected, hint)
  }
  await writeTokenFile(out, examples())
  return stats
}

function encodeEvalFile(given: DataSource, job: TokenizeJob, trained: FileStats, conversations: Conversations) {
  const source = { ...given, trainedColumns: trained.conversations.tally.columns }
  const options = { conversations, training: trained.ledger.accounting }
  return readHeldOut(source, (each) => encodeFile(each, job.evalOut, job, options))
}

/** The fingerprints of the rows that are held out, and of the unanswered prompts that repeat those and are left out. */
interface Split {
  heldOut: Set<number>
  leftOut: Set<number>
}

/** Splits the token file `whole` into a training file and a held-out file. */
async function split(whole: string, stats: FileStats, job: TokenizeJob): Promise<Split> {
  const { fingerprints, unanswered, conversations } = stats
  const answered = chooseRows(stats, job)
  const heldOut = answered.size > 0 ? answered : unanswered.chooseHeldOut(job.evalFraction, job.seed)
  const leftOut = new Set(
    unanswered.repeating(conversations.tally.keys.filter((_, row) => heldOut.has(fingerprints[row]!))),
  )
  using file = TokenFile.open(whole)
  function* side(held: boolean): Generator<Example> {
    for (const [index, owner] of stats.owners.entries()) {
      job.data.signal?.throwIfAborted()
      if (heldOut.has(owner) === held && !leftOut.has(owner)) yield file.read(index)
    }
  }
  await writeTokenFile(job.trainOut, side(false))
  if (heldOut.size > 0) await writeTokenFile(job.evalOut, side(true))
  return { heldOut, leftOut }
}

/** Chooses the fingerprints of the rows to hold out. */
function chooseRows({ fingerprints, conversations: { tally } }: FileStats, job: TokenizeJob): Set<number> {
  if (!job.heldOutKeys) return tally.chooseRows(fingerprints, job.evalFraction, job.seed)
  const chosen = tally.rowsWith(new Set(job.heldOutKeys), fingerprints)
  if (chosen.size > 0 && fingerprints.some((each) => !chosen.has(each))) return chosen
  throw new WhetstoneError(
    'bad_data',
    `${chosen.size === 0 ? 'No' : 'Every'} prompt of ${nameOfAll(job.data)} was held out by the run that \`hold_out_like\` names.`,
    'Leave out `hold_out_like`, and a share of the rows is held out.',
  )
}

/** Warns of held-out rows that are also trained on. Conversations are compared by their prompts, in `findAnyTask`. */
function repeatedRows(stats: FileStats, held: FileStats, name: string): string[] {
  const unseen = new Set(held.fingerprints)
  for (const key of stats.fingerprints) unseen.delete(key)
  const seen = held.fingerprints.filter((key) => !unseen.has(key)).length
  if (seen === 0) return []
  return [`The training data repeats ${counted(seen, 'row')} of ${name}, which flatters the held-out loss.`]
}

/** `leftOut` counts the unanswered prompts that were left out for repeating a held-out row. */
function unansweredWarnings({ map }: RowSource, stats: FileStats, held: FileStats | undefined, leftOut: number) {
  const repeating = stats.unanswered.repeating(held?.conversations.tally.keys ?? []).length
  const hasNoAnswers = map?.answer !== undefined && stats.fingerprints.length === 0
  return [
    leftOut > 0 && `Left out ${counted(leftOut, 'unanswered prompt')} that a held-out row also asks.`,
    repeating > 0 &&
      `The held-out file also asks ${counted(repeating, 'unanswered prompt')} of the data, which flatters the scores.`,
    hasNoAnswers && 'No row has an answer in the column that `map` names for it.',
  ]
}

export async function tokenize(job: TokenizeJob): Promise<{
  summary: DataSummary
  warnings: string[]
  prompts: Message[][]
  held_out: Message[][]
  template: string | null
  trained_prompts: TrainedPrompts
  task: TaskSpec | undefined
}> {
  const { data, evalData, encoder, seed } = job
  const splits = !evalData && (job.evalFraction > 0 || job.heldOutKeys !== undefined)
  using conversations = new Conversations(`${job.trainOut}.rows`, data.system)
  using heldConversations = new Conversations(`${job.evalOut}.rows`, data.system)
  // The rows to hold out can be chosen only once all have been seen.
  const whole = splits ? `${job.trainOut}.unsplit` : job.trainOut
  const stats = await encodeFile(data, whole, job, { maxRows: job.maxRows, conversations })
  const held = evalData && (await encodeEvalFile(evalData, job, stats, heldConversations))
  const { heldOut, leftOut } = splits
    ? await split(whole, stats, job).finally(() => rm(whole, { force: true }))
    : { heldOut: new Set<number>(), leftOut: new Set<number>() }
  const isHeldOut = (row: number) => heldOut.has(stats.fingerprints[row]!)
  const [heldRows, leftRows] = [stats.rowsAmong(heldOut), stats.rowsAmong(leftOut)]

  const name = evalData ? nameOf(evalData) : 'those held out'
  const sides = { data: conversations, isHeldOut, evalData: held?.conversations, name, seed, signal: data.signal }
  // Held-out prompts that have no answers cannot be scored on a task.
  const isUnscored = held
    ? held.fingerprints.length === 0
    : heldRows > 0 && !stats.fingerprints.some((key) => heldOut.has(key))
  const found = isUnscored ? undefined : await findAnyTask(sides, job.task)
  const { variationsOut } = job
  const copied = found?.task.copied
  const varied = copied && variationsOut && (await augment(sides, copied, { ...job, variationsOut }))
  const warnings = [
    ...encoder.notes,
    ...warningsOf(data, stats, job.maxLength, encoder.contextLength),
    methods[job.method].data === 'labelled' && imbalance(stats),
    ...(held ? warningsOf(evalData, held, job.maxLength, encoder.contextLength) : []),
    ...(found?.warnings ?? (held ? repeatedRows(stats, held, name) : [])),
    varied,
    ...unansweredWarnings(data, stats, held, leftRows),
    splits && heldRows === 0 && 'There are too few different rows to hold any out for scoring.',
    evalData && job.heldOutKeys && '`hold_out_like` has no effect, since `eval_data` is given.',
  ].filter((warning) => typeof warning === 'string')

  const heldPrompts = [...(held ?? stats).prompts].flatMap(([row, prompt]) =>
    held || heldOut.has(row) ? [prompt] : [],
  )
  const trainedPrompts = held ? [] : [...stats.prompts].flatMap(([row, prompt]) => (heldOut.has(row) ? [] : [prompt]))
  const pictures = [...new Map([...stats.pictures, ...(held?.pictures ?? [])]).values()]
  await writePictureList(job.trainOut, pictures)
  const summary = summarize(stats, stats.rows - heldRows - leftRows, held?.rows ?? heldRows)
  return {
    summary: pictures.length > 0 ? { ...summary, pictures: pictures.length } : summary,
    warnings,
    template: encoder.notes.length > 0 ? PLAIN_TEMPLATE : null,
    trained_prompts: stats.recorder.recorded,
    held_out: heldPrompts.slice(0, prompts.heldOut),
    prompts: [...heldPrompts, ...trainedPrompts].slice(0, prompts.kept),
    task: found?.task,
  }
}
