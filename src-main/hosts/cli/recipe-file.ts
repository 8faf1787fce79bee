/** Reads a recipe from a YAML file and from `--set`. `parseRecipe` checks the values afterwards. */
import { createReadStream } from 'node:fs'
import { dirname, extname } from 'node:path'
import { Lexer, parseDocument, Parser } from 'yaml'
import { absolute, DATA_KEYS, type Fields, isMap, PATH_KEYS, resolvePaths, splitDataList } from '../../api/paths'
import { WhetstoneError } from '../../contract/errors'
import { fileFormats } from '../../datasets/files/formats'
import { decodeText } from '../../formats/text'

const MAX_BYTES = 64 * 1024
const MAX_DEPTH = 16
/** The keys whose `--set` values are taken literally, and not parsed as YAML. */
const TEXT_KEYS = [
  ...DATA_KEYS,
  ...PATH_KEYS,
  'system',
  'sheet',
  'eval_sheet',
  'model',
  'teacher',
  'judge',
  'judge_model',
  'environment',
]

/** Reads a file of up to `MAX_BYTES`. It streams, so that a pipe works too and an endless one is refused. */
async function readLimited(path: string): Promise<Buffer> {
  const pieces: Buffer[] = []
  let length = 0
  try {
    for await (const piece of createReadStream(path) as AsyncIterable<Buffer>) {
      pieces.push(piece)
      length += piece.length
      if (length <= MAX_BYTES) continue
      const hint = 'A recipe is a short YAML file. Give data as `--set data=FILE`.'
      throw new WhetstoneError('limit_exceeded', `${path} is too long for a recipe: the limit is 64 kB.`, hint)
    }
  } catch (error) {
    // Node's EISDIR error does not include the path, which the message for the user needs.
    throw Object.assign(error as Error, { path })
  }
  return Buffer.concat(pieces)
}

/**
 * Rejects deep nesting before parsing. The YAML library builds a document recursively, and V8 aborts the process if the
 * stack overflows inside a regular expression.
 */
function checkDepth(text: string, source: string): void {
  const parser = new Parser()
  for (const lexeme of new Lexer().lex(text)) {
    Array.from(parser.next(lexeme))
    // Besides the open collections, the parser's stack holds the document and the latest scalar.
    if (parser.stack.length <= MAX_DEPTH + 2) continue
    const hint = 'A recipe is a flat map, with one `key: value` on each line.'
    throw new WhetstoneError('limit_exceeded', `${source} is nested more than ${MAX_DEPTH} levels deep.`, hint)
  }
}

function parseYaml(written: string, source: string): unknown {
  // A recipe copied from a web page or a chat may include a Markdown code fence and non-breaking spaces.
  const text = written
    .replace(/\r\n?/g, '\n')
    .replace(/^```\w*$/gm, '')
    .replace(/^(\w+:)\u00a0/gm, '$1 ')
  checkDepth(text, source)
  try {
    const document = parseDocument(text, { logLevel: 'silent' })
    const fault = document.errors[0] ?? document.warnings[0]
    if (fault) throw fault
    return document.toJS({ maxAliasCount: 20 })
  } catch (error) {
    const reason = (error as Error).message.split('\n')[0]!.replace(/[:.]$/, '')
    const hint = "Write one `key: value` on each line, with no tabs. Put a Windows path in 'single quotes'."
    throw new WhetstoneError('bad_recipe', `${source} is not valid YAML: ${reason}.`, hint)
  }
}

const tableExtensions = fileFormats.flatMap(({ extensions, isProse }) => (isProse ? [] : extensions))
/** Extensions of the files that people give in place of a recipe by mistake. A recipe may itself be JSON. */
const notRecipes = [...tableExtensions.filter((extension) => extension !== 'json'), 'gguf', 'nc', 'npy']

async function readFileFields(path: string): Promise<Fields> {
  if (notRecipes.includes(extname(path).slice(1).toLowerCase())) {
    const hint = 'Without a recipe file, run `whetstone train --set model=MODEL --set data=FILE`.'
    throw new WhetstoneError('bad_recipe', `${path} is not a recipe, which is a YAML file.`, hint)
  }
  const fields = parseYaml(await decodeText(path, await readLimited(path)), path)
  const hint = 'A recipe has one `key: value` on each line, with at least `model` and `data`.'
  if (fields === null) throw new WhetstoneError('empty_file', `The recipe ${path} is empty.`, hint)
  if (!isMap(fields)) throw new WhetstoneError('bad_recipe', `${path} is not a recipe.`, hint)
  return resolvePaths(fields, dirname(path))
}

function readSetting(key: string, text: string): unknown {
  // As YAML, `notes #2.csv` would lose its end, and an id such as `12e45678` would be a number.
  const isList = DATA_KEYS.includes(key) && /^\[.*\]$/.test(text)
  if (TEXT_KEYS.includes(key) && !isList && !/^(['"].*|null|~|)$/.test(text)) return text
  return parseYaml(text, `The value of --set ${key}`)
}

/** Paths in the file are relative to it, and those in `settings` to the working folder. */
export async function readRecipe(file: string | undefined, settings: [string, string][]): Promise<Fields> {
  if (file === undefined && settings.length === 0) {
    const hint = 'Name a recipe file, or run `whetstone train --set model=MODEL --set data=FILE`.'
    throw new WhetstoneError('bad_recipe', 'There is no recipe to train from.', hint)
  }
  let fields = file === undefined ? {} : await readFileFields(absolute(file))
  for (const [key, text] of settings) {
    const value = readSetting(key, text)
    const change = key.startsWith('map.')
      ? { map: { ...(isMap(fields.map) ? fields.map : {}), [key.slice('map.'.length)]: value } }
      : resolvePaths({ [key]: value }, '.')
    fields = { ...fields, ...change }
  }
  return splitDataList(fields)
}
