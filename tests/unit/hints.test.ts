/**
 * Every command, flag and recipe key that a message names must exist. `runCli` also checks the hint of each failure in
 * any test against the flags of the command that failed.
 */
import { readdirSync, readFileSync } from 'node:fs'
import { sep } from 'node:path'
import ts from 'typescript'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { builtInEnvironments } from '../../src-main/contract/environments'
import { Recipe } from '../../src-main/contract/recipe'
import { installedPath } from '../../src-main/formats/installation'
import { commandsOf, falseAdvice, newProgram } from '../support/commands'

/** The string literals of a file that hold a sentence. A value that a template inserts is replaced by "…". */
function sentencesOf(path: string): string[] {
  const found: string[] = []
  function visit(node: ts.Node) {
    if (ts.isStringLiteralLike(node)) found.push(node.text)
    if (ts.isTemplateExpression(node))
      found.push([node.head, ...node.templateSpans.map(({ literal }) => literal)].map(({ text }) => text).join('…'))
    ts.forEachChild(node, visit)
  }
  visit(ts.createSourceFile(path, readFileSync(installedPath('src-main', path), 'utf8'), ts.ScriptTarget.Latest))
  return found.filter((text) => /[a-z] [a-z`]/i.test(text))
}

const sentences = readdirSync(installedPath('src-main'), { recursive: true, encoding: 'utf8' })
  .filter((path) => path.endsWith('.ts'))
  .flatMap((path) => sentencesOf(path).map((text) => ({ path: path.replaceAll(sep, '/'), text })))

const faultsOf = (check: (text: string) => string[]) =>
  sentences.flatMap(({ path, text }) => check(text).map((name) => `${name} in ${path}`))

/** The recipe's keys at any depth, and the values that its choices take. */
const recipeWords = new Set(JSON.stringify(z.toJSONSchema(Recipe, { io: 'input' })).match(/(?<=[{,[]")\w+(?="[:,\]])/g))

/** Names in backticks that look like recipe keys, and that belong to something else. */
const OTHER_NAMES = {
  'a task file': ['calls', 'criteria', 'solution'],
  'the environment interface': ['reset', 'step', 'messages', 'pictures'],
  'JSON, YAML and NetCDF': ['null', 'key', 'record'],
  environments: builtInEnvironments,
  commands: commandsOf(newProgram()).map(([name]) => name),
  'other programs': ['chat_template', 'java', 'repr', 'row_group_size', 'tool_use'],
}

function falseKeys(text: string): string[] {
  const names = [...text.matchAll(/`(?:--set )?([a-z][a-z0-9_]*)(?:`|: |=)/g)].map((match) => match[1]!)
  return names.filter((name) => !recipeWords.has(name) && !Object.values(OTHER_NAMES).flat().includes(name))
}

test('the checks find a command, a flag and a key that do not exist', () => {
  expect(falseAdvice('Run `whetstone runs forget`, or `whetstone doctor --yes`, or add --force.')).toEqual([
    '`whetstone runs forget`',
    '--yes',
    '--force',
  ])
  expect(falseAdvice('Add `--port`.', ['serve'])).toEqual([])
  expect(falseAdvice('Add `--port`.', ['runs', 'list'])).toEqual(['--port'])
  expect(falseKeys('Lower `max_length` or `max_tokens`, or set `lora_rank: 4`.')).toEqual(['max_tokens', 'lora_rank'])
  expect(sentences.length).toBeGreaterThan(1000)
})

test('every command and flag in a message exists', () => {
  expect(faultsOf((text) => falseAdvice(text))).toEqual([])
})

test('every recipe key in a message exists', () => {
  expect(faultsOf(falseKeys)).toEqual([])
})
