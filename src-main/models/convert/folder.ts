/** Reads the small files of a Hugging Face folder, and makes the converter's two kinds of error. */
import { existsSync } from 'node:fs'
import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import type { z } from 'zod'
import { WhetstoneError } from '../../contract/errors'
import { sizeOfFile } from '../../formats/files'

/** The largest tokenizer.json in use is about 35 MB. */
const MAX_FILE_BYTES = 2 ** 27

/** Every file that the converter reads, besides the weights and their index. */
export const DESCRIPTION_FILES = [
  'config.json',
  'generation_config.json',
  'tokenizer.json',
  'tokenizer.model',
  'tokenizer_config.json',
  'special_tokens_map.json',
  'added_tokens.json',
  'chat_template.jinja',
  'chat_template.json',
]

/** The error for a valid model that would behave differently once it was converted. */
export function unsupported(
  reason: string,
  hint = 'Add a GGUF file of this model if there is one, or pick another model.',
): WhetstoneError {
  return new WhetstoneError('unsupported_model', `Whetstone cannot convert this model: ${reason}.`, hint)
}

/** The error for a model whose files are incomplete or contradict each other. */
export function faulty(reason: string, hint = 'Download or save the model again.'): WhetstoneError {
  return new WhetstoneError('bad_model', `The model's files are faulty: ${reason}.`, hint)
}

export async function readBytes(folder: string, name: string): Promise<Buffer | undefined> {
  const path = join(folder, name)
  if (!existsSync(path)) return undefined
  if ((await sizeOfFile(path)) > MAX_FILE_BYTES) {
    const message = `${path} is larger than the limit of ${MAX_FILE_BYTES / 2 ** 20} MB.`
    throw new WhetstoneError('limit_exceeded', message, 'Check that it is the right file.')
  }
  const bytes = await readFile(path)
  if (bytes.toString('latin1', 0, 23) === 'version https://git-lfs') {
    throw faulty(`${name} is a Git LFS pointer`, 'Run `git lfs pull` in its repository.')
  }
  return bytes
}

/** Reads text with every line ending as "\n", as transformers does. It also accepts a byte-order mark and UTF-16. */
export async function readText(folder: string, name: string): Promise<string | undefined> {
  const bytes = await readBytes(folder, name)
  if (!bytes) return undefined
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8'
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes).replace(/\r\n?/g, '\n')
  } catch {
    throw faulty(`${name} is not UTF-8 text`, 'Save it as UTF-8, or download it again.')
  }
}

export async function readJson<Value>(
  folder: string,
  name: string,
  schema: z.ZodType<Value>,
): Promise<Value | undefined> {
  const text = await readText(folder, name)
  if (text === undefined) return undefined
  let value: unknown
  try {
    value = JSON.parse(text)
  } catch (error) {
    throw faulty(`${name} is not valid JSON (${(error as Error).message})`, 'Mend the file, or download it again.')
  }
  return parse(name, schema, value)
}

/** Validates `value` against `schema`. `name` says in the error which file the value came from. */
export function parse<Value>(name: string, schema: z.ZodType<Value>, value: unknown): Value {
  const result = schema.safeParse(value)
  if (result.success) return result.data
  const { path, message } = result.error.issues[0]!
  const where = path.length > 0 ? `"${path.join('.')}" in ${name}` : name
  throw faulty(`${where} is missing or wrong (${message})`, 'Mend the file, or download it again.')
}
