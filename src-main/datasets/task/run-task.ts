/**
 * Finds the task of a run while its data is tokenized. Which rows are held out is known only once all have been seen,
 * so the conversations are put in a temporary file and read again.
 */
import { rmSync } from 'node:fs'
import { writeFile } from 'node:fs/promises'
import type { JsonSchema } from '../../contract/agent'
import type { ChatRow } from '../../contract/dataset'
import type { TaskExample, TaskSpec } from '../../contract/task'
import { Random } from '../../formats/random'
import { readRecords, RecordWriter } from '../../formats/record-file'
import type { Example } from '../../tokenization/token-file'
import { limits } from '../limits'
import type { ReadRow } from '../rows'
import { HeldOutCheck } from './held-out-check'
import { SpecBuilder, type SpecOptions } from './spec'
import { TaskTally } from './tally'
import { counted } from './wording'

export interface TaskOptions {
  /** Where to write the held-out rows, and the keys of their prompts. */
  rowsOut: string
  keysOut: string
  /** Writes every row of the data to `rowsOut`, however many there are, for scoring a model on the whole file. */
  everyRow?: boolean | undefined
  schema?: JsonSchema | undefined
}

/** `tokens` is the length of the row's longest reply. */
type Spooled = TaskExample & { tokens: number }

function longestReply(examples: Example[]): number {
  let [longest, length] = [0, 0]
  for (const { trained } of examples)
    for (const flag of trained) longest = Math.max(longest, (length = flag ? length + 1 : 0))
  return longest
}

/** The conversations of one file. */
export class Conversations implements Disposable {
  readonly tally: TaskTally
  private spool: RecordWriter<Spooled> | undefined

  constructor(
    private readonly path: string,
    system: string | undefined,
  ) {
    this.tally = new TaskTally(system)
  }

  add(row: ChatRow, read: ReadRow, examples: Example[]): void {
    this.spool ??= new RecordWriter(this.path)
    this.spool.write({ ...this.tally.add(row, read), tokens: longestReply(examples) })
  }

  async *read(signal: AbortSignal | undefined): AsyncGenerator<Spooled> {
    this.spool!.flush()
    for await (const record of readRecords(this.path)) {
      signal?.throwIfAborted()
      yield record as Spooled
    }
  }

  [Symbol.dispose](): void {
    this.spool?.[Symbol.dispose]()
    this.spool = undefined
    rmSync(this.path, { force: true })
  }
}

export interface Sides {
  data: Conversations
  /** Whether the row of `data` at an index is held out. */
  isHeldOut: (index: number) => boolean
  /** The rows of a held-out file. */
  evalData?: Conversations | undefined
  /** What the warnings call the held-out rows. */
  name: string
  seed: number
  signal: AbortSignal | undefined
}

async function givenSchema(schema: JsonSchema | undefined): Promise<SpecOptions['given']> {
  if (!schema) return undefined
  // Ajv is slow to load, and few runs need it.
  const { schemaViolation } = await import('../../formats/json-schema')
  return { schema, violation: (value) => schemaViolation(value, schema, 'answer') }
}

/** Returns the task and the warnings about it. With `options`, it also writes the held-out rows. */
async function findTask(
  { data, isHeldOut, evalData, name, seed, signal }: Sides,
  options: TaskOptions | undefined,
): Promise<{ task: TaskSpec; warnings: string[] }> {
  const { tally } = data
  const given = await givenSchema(options?.schema)
  const kind = given ? 'json' : tally.answers!.kind
  const labels = kind === 'labels' ? tally.answers!.labels.length : undefined
  const builder = new SpecBuilder({ kind, isWrapped: tally.answers!.isWrapped, labels, given })
  const check = new HeldOutCheck(tally, (index) => !isHeldOut(index))
  const heldKeys = evalData?.tally.keys ?? tally.keys.filter((_, index) => isHeldOut(index))
  using stored = options && new RecordWriter<TaskExample>(options.rowsOut)

  // This is selection sampling (Knuth's algorithm S), which keeps the rows in their order.
  const random = new Random(seed, 'scored rows')
  let [remaining, needed] = [heldKeys.length, limits.scoredRows]
  function holdOut(example: TaskExample): void {
    check.add(example)
    if (options?.everyRow || random.next() * remaining-- >= needed) return
    needed--
    stored?.write(example)
  }
  function prepared({ tokens: _, ...example }: Spooled): TaskExample {
    const { answer } = example
    return kind === 'labels' ? { ...example, answer: { ...answer, content: answer.content.trim() } } : example
  }

  let index = 0
  for await (const spooled of data.read(signal)) {
    const example = prepared(spooled)
    if (options?.everyRow) stored?.write(example)
    if (isHeldOut(index)) holdOut(example)
    else builder.add(example, tally.keys[index]!, spooled.tokens)
    index++
  }
  for await (const spooled of evalData?.read(signal) ?? []) holdOut(prepared(spooled))
  stored?.flush()
  if (options && !evalData) await writeFile(options.keysOut, JSON.stringify([...new Set(heldKeys)]))

  const sampled =
    heldKeys.length > limits.scoredRows &&
    `The task is scored on at most ${counted(limits.scoredRows, 'held-out row')}, chosen at random. \`whetstone eval\` scores a whole file.`
  return {
    task: { ...builder.spec, ...(tally.columns && { columns: tally.columns }) },
    warnings: [...tally.found!.warnings, ...builder.warnings, ...check.warnings(name), ...(sampled ? [sampled] : [])],
  }
}

/**
 * Finds the task, if any row has an answer. Where only a held-out file has answers, as in distilling on bare prompts, the
 * task is taken from those. None of them is then kept to show in a baseline's prompt.
 */
export async function findAnyTask(sides: Sides, options: TaskOptions | undefined) {
  const { data, evalData, name } = sides
  if (data.tally.answers) return findTask(sides, options)
  if (!evalData?.tally.answers) return undefined
  const { task } = await findTask({ ...sides, data: evalData, isHeldOut: () => false }, options)
  const warning = `No training row has an answer, so the form that replies are held to is taken from ${name}.`
  return { task: { ...task, shots: [] }, warnings: task.labels || task.schema ? [warning] : [] }
}
