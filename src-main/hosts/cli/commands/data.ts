import { once } from 'node:events'
import { createReadStream } from 'node:fs'
import { basename, join } from 'node:path'
import type { Command } from 'commander'
import { absolute, dataPath } from '../../../api/paths'
import { type DataRow, type FoundTask, type Inspection, type Message, Reading } from '../../../contract/dataset'
import { partsOf } from '../../../contract/picture'
import { describeFoundTask } from '../../../contract/task'
import {
  asFlags,
  checkFetched,
  describeAnswers,
  describeFiles,
  describeQuestion,
  describeUnused,
} from '../../../datasets/accounting/wording'
import { holdsArrays } from '../../../formats/arrays/folder'
import { scratchFolder } from '../../../runtime/scratch'
import { readingOptions } from '../arguments'
import { describeGrid } from '../forecast-summaries'
import { FETCH_HELP, withAnswers } from '../questions'
import type { Session } from '../session'
import { describeRejections } from '../summaries'
import { count, oneLine, table } from '../text'

const shownText = (message: Message) =>
  partsOf(message)
    .map((part) => (typeof part === 'string' ? part : `[${part.name ?? 'picture'}, ${part.width} × ${part.height}] `))
    .join('')

function linesOf(row: DataRow): [name: string, text: string][] {
  const named = (messages: Message[], name?: string) =>
    messages.map((message): [string, string] => [name ?? message.role, shownText(message)])
  if ('text' in row) return [['text', row.text]]
  if ('messages' in row) return named(row.messages)
  if ('task' in row)
    return [
      ...named(row.task.prompt),
      ...(row.task.answer === undefined ? [] : named([{ role: 'assistant', content: row.task.answer }], 'answer')),
    ]
  if ('label' in row) return [...named(row.prompt), ...named(row.completion, row.label ? 'good' : 'bad')]
  return [...named(row.prompt), ...named(row.chosen, 'chosen'), ...named(row.rejected, 'rejected')]
}

const LISTED_LABELS = 10

function describeTask(task: FoundTask): string {
  const { labels = [] } = task
  const listed = labels.slice(0, LISTED_LABELS).map(({ label, rows }) => [oneLine(label, 60), count(rows, 'row')])
  const more = labels.length - LISTED_LABELS
  return [
    `${describeFoundTask(task)}.`,
    listed.length > 0 && table(listed).replace(/^/gm, '  '),
    more > 0 && `  and ${count(more)} more`,
  ]
    .filter(Boolean)
    .join('\n')
}

function describeInspection(inspection: Inspection, name: string): string {
  const { kind, rows, usable, rejected, preview, tokens, duplicates, cleaned, notes, questions, task } = inspection
  const messages = preview[0] ? linesOf(preview[0]).slice(0, 6) : []
  return [
    `${count(rows, 'row')} of ${kind} data, ${count(usable)} usable${inspection.pictures ? `, with ${count(inspection.pictures, 'picture')}` : ''}.`,
    ...describeRejections(rejected, rows - usable),
    ...describeFiles(inspection.files),
    ...describeUnused(inspection.unused, name),
    duplicates > 0 && `Repeats of an earlier row: ${count(duplicates)}. \`--clean duplicates\` leaves them out.`,
    cleaned.rows > 0 && `The cleaning changes ${count(cleaned.rows, 'row')}, such as:`,
    ...cleaned.changes
      .slice(0, 2)
      .map(({ before, after }) => `  from: ${oneLine(before, 200)}\n  to:   ${oneLine(after, 200)}`),
    ...notes,
    ...(task ? [describeTask(task), ...task.warnings] : []),
    tokens &&
      `${count(tokens.total, 'token')}, ${count(tokens.trained)} of them trained. ` +
        `The longest row has ${count(tokens.longest)}.`,
    messages.length > 0 && `\nThe first row:\n${table(messages.map(([name, text]) => [name, oneLine(text, 100)]))}`,
    questions.length > 0 &&
      `\nBefore it can be trained on, ${questions.length === 1 ? 'this needs' : 'these need'} an answer:`,
    ...questions.flatMap((question) => [describeQuestion(question), ...describeAnswers(question, asFlags)]),
  ]
    .filter(Boolean)
    .join('\n')
}

type InspectOptions = { model?: string; evalData?: string; rejected?: string; overwrite?: boolean; yes?: boolean }

const sourceOf = ([path, ...more]: string[], reading: Reading) => ({
  ...Reading.parse(reading),
  path: dataPath(path!),
  ...(more.length > 0 && { more_data: more.map((each) => dataPath(each)) }),
})

export function addData(program: Command, session: Session): void {
  const { output } = session
  const data = program.command('data').description('inspect and convert data files')
  const reader = (usage: string) =>
    readingOptions().reduce((command, option) => command.addOption(option), data.command(usage))

  reader('inspect <files...>')
    .description('count the usable rows, and say what is wrong with the others; or list the variables of a grid')
    .option('--model <model>', "count tokens with this model's tokenizer")
    .option('--eval-data <file>', 'check this held-out file for rows and labels that would skew its scores')
    .option('--rejected <file>', 'save the rejected rows, with their reasons, as CSV')
    .option('--overwrite', 'replace the file of rejected rows if it exists')
    .option('--yes', FETCH_HELP)
    .action(
      async (files: string[], { model, evalData, rejected, overwrite, yes, ...reading }: Reading & InspectOptions) => {
        const source = { ...sourceOf(files, reading), model }
        if (files.length === 1 && (await holdsArrays(source.path))) {
          if (rejected ?? model ?? evalData ?? Object.keys(reading)[0])
            output.note('The options are for rows of text, and do not apply to a grid.')
          const grid = await session.call('grids.inspect', source)
          return output.result(grid, () => describeGrid(grid))
        }
        async function inspect(input: typeof source) {
          const found = await session.call('datasets.inspect', { ...input, eval_data: evalData && dataPath(evalData) })
          if (yes) checkFetched(found)
          return found
        }
        const inspection = await withAnswers(session, source, inspect, { yes })
        const saved =
          rejected && (await session.call('datasets.saveRejected', { ...source, out: absolute(rejected), overwrite }))
        if (saved) output.note(`Saved ${count(saved.rows, 'rejected row')} to ${saved.path}.`)
        output.result(inspection, () => describeInspection(inspection, basename(source.path)))
      },
    )

  reader('convert <files...>')
    .description('print the usable rows as JSON Lines')
    .option('--yes', FETCH_HELP)
    .action(async (files: string[], { yes, ...reading }: Reading & { yes?: boolean }) => {
      const { app, signal } = session
      await using scratch = await scratchFolder(app.home)
      const out = join(scratch.path, 'rows.jsonl')
      // This avoids `session.call`, whose progress events would be mixed in with the rows on standard output.
      const source = { ...sourceOf(files, reading), out }
      const converted = await withAnswers(session, source, (input) => app.call('datasets.convert', input, { signal }), {
        yes,
      })
      const { rows, usable, notes, unused } = converted
      for (const note of [
        ...notes,
        ...describeUnused(unused, basename(source.path)),
        ...describeFiles(converted.files),
      ])
        output.note(note)
      if (usable < rows) output.note(`Left out ${count(rows - usable, 'row')}. \`whetstone data inspect\` says why.`)
      // A reader that closes the pipe early, as `head` does, is not a failure.
      let isPipeClosed = false
      process.stdout.once('error', (error: NodeJS.ErrnoException) => (isPipeClosed = error.code === 'EPIPE'))
      try {
        for await (const text of createReadStream(out, { encoding: 'utf8', signal }) as AsyncIterable<string>) {
          output.print(text)
          if (process.stdout.writableNeedDrain) await once(process.stdout, 'drain', { signal })
        }
      } catch (error) {
        if (!isPipeClosed) throw error
      }
    })
}
