/** Reads the tasks of an agent's run, splits off the held-out ones, and reports the rows that were left out. */
import { describeRow, type Rejection, type TaskRow } from '../contract/dataset'
import { WhetstoneError } from '../contract/errors'
import type { Output } from '../contract/protocol'
import type { readerCalls } from '../contract/workers/reader'
import { RowProblem } from '../formats/row-problem'
import { type DataSource, nameOf } from './cells'
import { chooseHeldOut, fingerprint } from './held-out'
import { limits } from './limits'
import { noUsableRows, readRows, rejectionOf } from './rows'

async function readTaskFile(source: DataSource) {
  const tasks: { task: TaskRow; row: number; key: number }[] = []
  const rejected: Rejection[] = []
  const notes = new Set<string>()
  let [dropped, characters] = [0, 0]
  for await (const { place, value } of readRows({ ...source, asTasks: true, onNote: (note) => notes.add(note) })) {
    const { row } = place
    if (value instanceof RowProblem) {
      if (++dropped <= limits.rejections) rejected.push(rejectionOf(place, value))
    } else if ('task' in value) {
      const text = JSON.stringify(value.task)
      tasks.push({ task: value.task, row, key: fingerprint([{ tokens: text }]) })
      characters += text.length
    }
    if (characters <= limits.taskCharacters) continue
    const message = `${nameOf(source)} has over ${limits.taskCharacters.toLocaleString('en')} characters of tasks.`
    throw new WhetstoneError('limit_exceeded', message, `Use its first ${row - 1} rows, or fewer.`)
  }
  if (tasks.length === 0) throw noUsableRows(source, dropped, rejected)
  const warnings = rejected
    .slice(0, 1)
    .map((first) => `Left out ${dropped} of the rows of ${nameOf(source)}. ${describeRow(first)}: ${first.reason}`)
  return { tasks, rejected, dropped, warnings: [...notes, ...warnings] }
}

export async function readTasks(
  data: DataSource,
  evalData: DataSource | undefined,
  { eval_fraction, seed }: { eval_fraction: number; seed: number },
): Promise<Output<typeof readerCalls.tasks>> {
  const { tasks: own, rejected, dropped, warnings } = await readTaskFile(data)
  const evalFile = evalData && (await readTaskFile(evalData))
  const keys = own.map(({ key }) => key)
  const chosen = chooseHeldOut(keys, evalFile ? 0 : eval_fraction, seed)
  const tasks = [
    ...own.map(({ task, row, key }) => ({ task, row, held_out: chosen.has(key) })),
    ...(evalFile?.tasks ?? []).map(({ task, row }) => ({ task, row, held_out: true })),
  ]

  const trained = new Set(keys)
  const seen = evalFile?.tasks.filter(({ key }) => trained.has(key)).length
  if (seen) warnings.push(`The training tasks repeat ${seen} of the held-out ones, which flatters their reward.`)
  const eval_rows = tasks.filter(({ held_out }) => held_out).length
  if (eval_rows === 0 && eval_fraction > 0)
    warnings.push('There are too few different tasks to hold any out for scoring.')
  return {
    tasks,
    summary: { train_rows: tasks.length - eval_rows, eval_rows, truncated: 0, dropped, rejected },
    warnings: [...warnings, ...(evalFile?.warnings ?? [])],
  }
}
