/** Reads the files that describe a run's task. */
import { existsSync } from 'node:fs'
import { readFile, stat } from 'node:fs/promises'
import { z } from 'zod'
import { JsonSchema } from '../../contract/agent'
import { WhetstoneError } from '../../contract/errors'
import { TaskExample, TaskSpec } from '../../contract/task'
import { isObject, parseJson } from '../../formats/json'
import { readRecords } from '../../formats/record-file'
import { attempt, RowProblem } from '../../formats/row-problem'
import { checkFile } from '../../runtime/disk'
import { inputFiles } from '../../runtime/run-files'
import { readJson } from '../runs/integrity'

const RESTORE = 'Restore it from a backup, or train again. The trained weights are not affected.'
const MAX_SCHEMA_BYTES = 1_000_000

/** The task of the run in `folder`. Only a run on conversations has one, and not if an earlier release made it. */
export async function readTask(folder: string): Promise<TaskSpec | undefined> {
  const { task } = inputFiles(folder)
  return existsSync(task) ? readJson(task, TaskSpec, RESTORE) : undefined
}

/** The fingerprints of the prompts that the run in `folder` held out of its data, if it recorded them. */
export async function readHeldOutKeys(folder: string): Promise<number[] | undefined> {
  const { heldOutKeys } = inputFiles(folder)
  return existsSync(heldOutKeys) ? readJson(heldOutKeys, z.array(z.number()), RESTORE) : undefined
}

/** Yields the rows of a `heldOutRows` file one by one. */
export async function* streamExamples(path: string): AsyncGenerator<TaskExample> {
  try {
    for await (const record of readRecords(path)) yield TaskExample.parse(record)
  } catch (cause) {
    if (!(cause instanceof SyntaxError || cause instanceof z.ZodError)) throw cause
    throw new WhetstoneError('damaged_run', `${path} is cut off or damaged.`, RESTORE, { cause })
  }
}

export async function readExamples(path: string): Promise<TaskExample[]> {
  const examples = []
  for await (const example of streamExamples(path)) examples.push(example)
  return examples
}

/** Reads a JSON Schema that a person has written, and refuses one that cannot be applied. */
export async function readSchema(path: string): Promise<JsonSchema> {
  const hint = 'Give a JSON file that holds a JSON Schema, such as {"type": "object", "properties": {…}}.'
  if ((await stat(await checkFile(path))).size > MAX_SCHEMA_BYTES)
    throw new WhetstoneError('limit_exceeded', `${path} is too long for a schema: the limit is 1 MB.`, hint)
  const text = (await readFile(path, 'utf8')).replace(/^\ufeff/, '')
  const value = attempt(() => parseJson(text, 'It'))
  // Ajv is slow to load, and few calls need it.
  const { schemaFault } = await import('../../formats/json-schema')
  const fault =
    value instanceof RowProblem ? value.message : isObject(value) ? schemaFault(value) : 'It is not an object.'
  if (fault) throw new WhetstoneError('bad_data', `${path} cannot be used as a schema. ${fault}`, hint)
  return JsonSchema.parse(value)
}
