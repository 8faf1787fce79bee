/**
 * Puts a model's predictions into a file. The reader lists the prompts, the model's replies go to a journal one by one,
 * and the reader then copies the rows with them. Every stage streams.
 */
import { copyFile, stat } from 'node:fs/promises'
import { basename, dirname, extname, join, resolve } from 'node:path'
import type { Calls } from '../../contract/channels'
import { WhetstoneError } from '../../contract/errors'
import { isRawText } from '../../contract/methods'
import type { Progress } from '../../contract/progress'
import type { CallContext, Handlers } from '../../contract/protocol'
import type { Prompt } from '../../contract/task'
import type { PromptLine } from '../../contract/workers/predicting'
import { changedFile } from '../../datasets/predicting/changed-file'
import { findFormat, formatOf } from '../../datasets/writers/formats'
import { safeName } from '../../formats/files'
import { version } from '../../formats/installation'
import { readRecords } from '../../formats/record-file'
import { sha256OfFile } from '../../formats/sha256'
import type { Context } from '../../runtime/context'
import { checkFile } from '../../runtime/disk'
import { hashOf } from '../../runtime/file-hashes'
import { scratchFolder, stagingFolder } from '../../runtime/scratch'
import type { WorkerOf } from '../../runtime/supervisor'
import { choosePath } from '../exports/paths'
import { checkOutput } from '../output/guard'
import { writeOutput } from '../output/write'
import { listExports } from '../settings/exports'
import { resolveTarget, type Target } from '../targets'
import { readSchema } from '../tasks/files'
import { habitsOf } from '../tasks/habits'
import { hasPictures, withEncoder, withQuestion } from '../tasks/picture-prompts'
import type { PredictorOptions } from '../tasks/predictor'
import { entriesFor } from './entries'
import { Journal } from './journal'
import { type PredictRequest, settingsFor } from './settings'

const REPORT_EVERY_MS = 100

/** The output's path. In a folder, it is named after the data, and has the data's format unless another is asked for. */
function destination(context: Context, { data, out, format, overwrite }: PredictRequest): string {
  const name = basename(data).replace(/\.gz$/i, '')
  const stem = `${safeName(basename(name, extname(name)))}-predictions`
  const path = choosePath(context, stem, `.${format ?? findFormat(name) ?? 'csv'}`, out, overwrite)
  if (formatOf(path) === (format ?? formatOf(path))) return path
  const message = `The name ${basename(path)} does not suit the format ${format}.`
  throw new WhetstoneError('bad_request', message, `End it with .${format}.`)
}

/** Each reading has a reader of its own, so that none holds memory while the model works. */
async function withReader<Result>({ supervisor }: Context, work: (reader: WorkerOf<'reader'>) => Promise<Result>) {
  await using reader = supervisor.start('reader')
  return await work(reader)
}

/** Yields the prompts of the file `path`, after the first `skipped` of them. A picture alone gets `question`. */
async function* promptsIn(path: string, skipped = 0, question?: string): AsyncGenerator<Prompt> {
  for await (const line of readRecords(path) as AsyncIterable<PromptLine>)
    if ('messages' in line && skipped-- <= 0) yield { ...line, messages: withQuestion(line.messages, question) }
}

/** If any prompt has a picture, returns the target with its picture encoder, and the question for a picture alone. */
async function readyFor(context: Context, target: Target, prompts: string, call: CallContext<Progress>) {
  for await (const prompt of promptsIn(prompts)) {
    if (!hasPictures(prompt)) continue
    const seeing = await withEncoder(context, target, { ...call, raw: isRawText(target.run?.recipe.method) })
    return { target: seeing, question: (await habitsOf(context, target.run)).question }
  }
  return { target, question: undefined }
}

interface Work {
  target: Target
  options: PredictorOptions
  prompts: string
  question: string | undefined
  total: number
}

/** Adds a reply to the journal for each of the `total` prompts that has none yet. */
async function fillJournal(
  context: Context,
  { target, options, prompts, question, total }: Work,
  journal: Journal,
  { signal, report }: CallContext<Progress>,
): Promise<void> {
  if (journal.length === total) return
  report({ label: 'Loading the model', done: 0, total: null, unit: 'rows' })
  let reportedAt = -Infinity
  function reportProgress(): void {
    if (journal.length < total && performance.now() - reportedAt < REPORT_EVERY_MS) return
    reportedAt = performance.now()
    report({ label: 'Predicting', done: journal.length, total, unit: 'rows' })
  }
  const rows = { prompts: promptsIn(prompts, journal.length, question), signal, onReady: reportProgress }
  for await (const entry of entriesFor(context, target, options, rows)) {
    journal.append(entry)
    reportProgress()
  }
}

async function predict(context: Context, given: PredictRequest, call: CallContext<Progress>) {
  const startedAt = performance.now()
  const isFolder = (await stat(resolve(given.data))).isDirectory()
  const request = { ...given, data: isFolder ? resolve(given.data) : await checkFile(given.data) }
  const path = destination(context, request)
  checkOutput(context, path, request)
  // A folder that cannot be written to is found now, and not after the last row.
  await (await stagingFolder(context.home, dirname(path)))[Symbol.asyncDispose]()
  const schema = typeof request.schema === 'string' ? await readSchema(request.schema) : request.schema
  const named = await resolveTarget(context, request.target, { ...call, rewardModel: true }, request.adapter)
  const { source, predictor: options, warnings } = await settingsFor(context, named, request, schema)

  await using scratch = await scratchFolder(context.home)
  const prompts = join(scratch.path, 'prompts.jsonl')
  const reading = { signal: call.signal, onUpdate: call.report }
  const dataHash = await hashOf(source.data)
  const { table, usable, ...listed } = await withReader(context, (reader) =>
    reader.call('listPrompts', { ...source, prompts, out: path }, reading),
  )

  const { target, question } = await readyFor(context, named, prompts, call)
  const work = {
    release: version(),
    // The prompts hold the hash of each picture.
    input: [dataHash, await sha256OfFile(prompts, call)],
    weights: [target.model.sha256, target.trained && (await hashOf(target.trained.path)), target.model.mmproj?.sha256],
    options: [options, target.run?.recipe, question],
  }
  await using journal = await Journal.open(context.home, work, call.signal)
  const resumed = journal.length
  await fillJournal(context, { target, options, prompts, question, total: usable }, journal, call)

  const added = await writeOutput(context, path, request, async (out) => {
    const added = await withReader(context, (reader) =>
      reader.call('addPredictions', { ...source, table, prompts, replies: journal.path, out }, reading),
    )
    if ((await hashOf(source.data)) !== dataHash) throw changedFile(source.data)
    return added
  })
  journal.discard()
  return {
    path,
    rows: table.rows,
    seconds: (performance.now() - startedAt) / 1000,
    resumed,
    ...listed,
    ...added,
    warnings: [...warnings, ...listed.warnings, ...added.warnings],
  }
}

export function predictionHandlers(context: Context): Pick<Handlers<Calls>, 'predictions.create' | 'predictions.copy'> {
  return {
    'predictions.create': (request, call) => predict(context, request, call),

    async 'predictions.copy'({ name, out, overwrite }) {
      const saved = (await listExports(context)).find((each) => each.name === name && findFormat(name))
      if (!saved) throw new WhetstoneError('not_found', `${name} has been deleted.`, 'Predict the file again.')
      const path = resolve(findFormat(out) ? out : `${out}${extname(name)}`)
      if (formatOf(path) !== formatOf(name)) {
        const hint = `End the name with ${extname(name)}, or predict the file again in the other format.`
        throw new WhetstoneError('bad_request', `A copy of ${name} has the same format.`, hint)
      }
      // The dialog asked about replacing the name that was typed, and not one that has gained an extension.
      const request = { path: saved.path, overwrite: overwrite && path === resolve(out) }
      await writeOutput(context, path, request, (temporary) => copyFile(saved.path, temporary))
      return { path }
    },
  }
}
