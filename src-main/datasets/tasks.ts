/** Reads the tasks of an agent's run, splits off the held-out ones, and reports the rows that were left out. */
import { describeRow, type Rejection, type TaskRow } from '../contract/dataset'
import { isPromptsOnly } from '../contract/environments'
import { WhetstoneError } from '../contract/errors'
import { identityText } from '../contract/picture'
import type { Output } from '../contract/protocol'
import type { readerCalls } from '../contract/workers/reader'
import { RowProblem } from '../formats/row-problem'
import { Ledger, withHeldOut } from './accounting/ledger'
import { describeFiles, describeUnused } from './accounting/wording'
import { nameOf, type Place } from './cells'
import { chooseHeldOut, fingerprint } from './held-out'
import { limits } from './limits'
import { PictureGroups } from './pictures/groups'
import { nameOfAll, noUsableRows, rejectionOf } from './rejections'
import { readRows } from './rows'
import type { RowSource } from './survey'

/** The model replies to each held-out prompt at every score, so a large file gives up no more prompts than this. */
const MAX_HELD_OUT_PROMPTS = 64

async function readTaskFile(source: RowSource) {
  const tasks: { task: TaskRow; place: Place; key: number }[] = []
  const rejected: Rejection[] = []
  const [notes, ledger] = [new Set<string>(), new Ledger(source)]
  // Pairs often share a prompt. It would otherwise be practised once for each of them.
  const prompts = isPromptsOnly(source.environment) ? new Set<number>() : undefined
  let [dropped, repeats, characters] = [0, 0, 0]
  for await (const read of readRows({ ...source, asTasks: true, onNote: (note) => notes.add(note) })) {
    const { place, value } = read
    ledger.add(read, value instanceof RowProblem ? undefined : value)
    if (value instanceof RowProblem) {
      if (++dropped <= limits.rejections) rejected.push(rejectionOf(read, value))
    } else if ('task' in value) {
      const text = identityText(value.task)
      const key = fingerprint([{ tokens: text }])
      if (prompts?.has(key)) repeats++
      else {
        prompts?.add(key)
        tasks.push({ task: value.task, place, key })
        characters += text.length
      }
    }
    if (characters <= limits.taskCharacters) continue
    const message = `${nameOfAll(source)} has over ${limits.taskCharacters.toLocaleString('en')} characters of tasks.`
    throw new WhetstoneError(
      'limit_exceeded',
      message,
      `Use its first ${tasks.length + repeats + dropped - 1} rows, or fewer.`,
    )
  }
  if (tasks.length === 0) throw noUsableRows(source, dropped, rejected)
  const { accounting } = ledger
  const warnings = [
    ...notes,
    ...(repeats > 0
      ? [`In ${nameOfAll(source)}, ${repeats} of the rows repeat an earlier prompt. Each prompt counts once.`]
      : []),
    ...describeUnused(accounting.unused, nameOf(source)),
    ...ledger.notes,
    ...describeFiles(accounting.files),
    ...rejected
      .slice(0, 1)
      .map(
        (first) => `Left out ${dropped} of the rows of ${nameOfAll(source)}. ${describeRow(first)}: ${first.reason}`,
      ),
  ]
  return { tasks, rejected, dropped, warnings, accounting }
}

export async function readTasks(
  data: RowSource,
  evalData: RowSource | undefined,
  { eval_fraction, seed }: { eval_fraction: number; seed: number },
): Promise<Output<typeof readerCalls.tasks>> {
  const { tasks: own, rejected, dropped, warnings, accounting } = await readTaskFile(data)
  const evalFile = evalData && (await readTaskFile(evalData))
  const keys = own.map(({ key }) => key)
  const groups = new PictureGroups()
  for (const { task } of own) groups.add({ task })
  const sides = groups.keysFor(keys)
  const largestFraction = isPromptsOnly(data.environment) ? MAX_HELD_OUT_PROMPTS / own.length : 1
  const chosen = chooseHeldOut(sides, evalFile ? 0 : Math.min(eval_fraction, largestFraction), seed)
  if (!evalFile && eval_fraction > largestFraction)
    warnings.push(
      `Only ${MAX_HELD_OUT_PROMPTS} prompts are held out, to keep scoring quick. For more, give \`eval_data\`.`,
    )
  const tasks = [
    ...own.map(({ task, place }, row) => ({ task, ...place, held_out: chosen.has(sides[row]!) })),
    ...(evalFile?.tasks ?? []).map(({ task, place }) => ({ task, file: nameOf(evalData!), ...place, held_out: true })),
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
    questions: (evalFile ? withHeldOut(accounting, evalFile.accounting) : accounting).questions,
  }
}
