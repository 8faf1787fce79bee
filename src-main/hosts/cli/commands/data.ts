import { once } from 'node:events'
import { createReadStream } from 'node:fs'
import { join } from 'node:path'
import type { Command } from 'commander'
import type { ColumnMap, DataRow, Inspection, Message } from '../../../contract/dataset'
import { holdsArrays } from '../../../formats/arrays/folder'
import { scratchFolder } from '../../../services/home'
import { absolute, mapOption } from '../arguments'
import { describeGrid } from '../forecast-summaries'
import type { Session } from '../session'
import { describeRejections } from '../summaries'
import { count, oneLine, table } from '../text'

function partsOf(row: DataRow): [name: string, text: string][] {
  const named = (messages: Message[], name?: string) =>
    messages.map(({ role, content }): [string, string] => [name ?? role, content])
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

function describeInspection({ kind, rows, usable, rejected, preview, tokens }: Inspection): string {
  const messages = preview[0] ? partsOf(preview[0]).slice(0, 6) : []
  return [
    `${count(rows, 'row')} of ${kind} data, ${count(usable)} usable.`,
    ...describeRejections(rejected, rows - usable),
    tokens &&
      `${count(tokens.total, 'token')}, ${count(tokens.trained)} of them trained. ` +
        `The longest row has ${count(tokens.longest)}.`,
    messages.length > 0 && `\nThe first row:\n${table(messages.map(([name, text]) => [name, oneLine(text, 100)]))}`,
  ]
    .filter(Boolean)
    .join('\n')
}

export function addData(program: Command, session: Session): void {
  const { output } = session
  const data = program.command('data').description('inspect and convert data files')

  data
    .command('inspect <file>')
    .description('count the usable rows, and say what is wrong with the others; or list the variables of a grid')
    .addOption(mapOption())
    .option('--model <model>', "count tokens with this model's tokenizer")
    .action(async (file: string, { map, model }: { map?: ColumnMap; model?: string }) => {
      if (await holdsArrays(absolute(file))) {
        const grid = await session.call('grids.inspect', { path: absolute(file) })
        return output.result(grid, () => describeGrid(grid))
      }
      const inspection = await session.call('datasets.inspect', { path: absolute(file), map, model })
      output.result(inspection, () => describeInspection(inspection))
    })

  data
    .command('convert <file>')
    .description('print the usable rows as JSON Lines')
    .addOption(mapOption())
    .action(async (file: string, { map }: { map?: ColumnMap }) => {
      const { app, signal } = session
      await using scratch = await scratchFolder(app.home)
      const out = join(scratch.path, 'rows.jsonl')
      // Not `session.call`, whose progress events would be mixed with the rows.
      const { rows, usable } = await app.call('datasets.convert', { path: absolute(file), map, out }, { signal })
      if (usable < rows) output.note(`Left out ${count(rows - usable, 'row')}. \`whetstone data inspect\` says why.`)
      try {
        for await (const text of createReadStream(out, { encoding: 'utf8', signal }) as AsyncIterable<string>) {
          output.print(text)
          if (process.stdout.writableNeedDrain) await once(process.stdout, 'drain', { signal })
        }
      } catch (error) {
        // A reader that has seen enough, as `head` has, is no failure.
        if (process.stdout.errored === null && (error as NodeJS.ErrnoException).code !== 'EPIPE') throw error
      }
    })
}
