import { readdirSync, readFileSync } from 'node:fs'
import type { Command } from 'commander'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { Failure, isBadInput } from '../../src-main/contract/errors'
import { idleFields, parseRecipe, Recipe, specialDefaults } from '../../src-main/contract/recipe'
import { installedPath } from '../../src-main/formats/installation'
import { Output } from '../../src-main/hosts/cli/output'
import { buildProgram } from '../../src-main/hosts/cli/program'
import { readRecipe } from '../../src-main/hosts/cli/recipe-file'
import { Session } from '../../src-main/hosts/cli/session'
import { withBuiltInTasks } from '../../src-main/services/agents/built-in'

const page = (name: string) => readFileSync(installedPath('docs', name), 'utf8')
const code = (value: unknown) => `\`${value}\``

/** The cells of each table row that starts with code. */
function rowsOf(markdown: string): string[][] {
  const rows = markdown.split('\n').filter((line) => line.startsWith('| `'))
  return rows.map((row) =>
    row
      .split('|')
      .slice(1, -1)
      .map((cell) => cell.trim()),
  )
}

function describeValues(field: z.core.JSONSchema.JSONSchema): string {
  if (field.enum) return field.enum.map(code).join(', ')
  if (field.type === 'string') return 'text'
  if (field.type === 'boolean') return '`true`, `false`'
  if (field.type === 'object') return 'map'
  if (field.type === 'array') return 'list'
  const from =
    field.exclusiveMinimum === undefined
      ? `from ${field.minimum}`
      : `above ${field.exclusiveMinimum}${field.maximum ? ', up' : ''}`
  const to = (field.maximum ?? Infinity) >= Number.MAX_SAFE_INTEGER ? '' : ` to ${field.maximum}`
  return `${field.type === 'integer' ? 'whole, ' : ''}${from}${to}`
}

test('docs/recipe.md has every key with the default, range and help of the schema', () => {
  const { properties, required } = z.toJSONSchema(Recipe, { io: 'input' })
  const expected = Object.entries(properties as Record<string, z.core.JSONSchema.JSONSchema>).map(([key, field]) => [
    code(key),
    required?.includes(key) ? 'required' : field.default === undefined ? '' : code(field.default),
    describeValues(field),
    field.description,
  ])
  const describe = (fields: object) =>
    Object.entries(fields)
      .map(([key, value]) => code(`${key}: ${[value].flat().join(' or ')}`))
      .join(', ')
  expect(rowsOf(page('recipe.md'))).toEqual([...expected, ...specialDefaults.map((row) => row.map(describe))])
})

test('docs/cli.md has every command with each of its options', () => {
  const documented = rowsOf(page('cli.md')).map(([usage]) => usage!)
  const check = (command: Command, name: string): void => {
    if (command.commands.length > 0) return command.commands.forEach((each) => check(each, `${name}${each.name()} `))
    const usage = documented.find((cell) => `${cell.slice(1, -1)} `.startsWith(name))
    expect(usage, name).toBeDefined()
    expect(usage!.match(/--[a-z-]+/g)?.sort() ?? [], name).toEqual(command.options.map(({ long }) => long).sort())
  }
  check(buildProgram(new Session(new Output(false), new AbortController().signal)), '')
})

test('docs/cli.md has every error code under its exit status', () => {
  const rows = rowsOf(page('cli.md'))
  for (const name of Failure.shape.code.options) {
    const status = isBadInput({ code: name, message: '', hint: '' }) ? 2 : 1
    expect(rows.find(([first]) => first === code(status))?.at(-1)).toContain(code(name))
  }
})

test.each(readdirSync(installedPath('resources/recipes')))(
  '%s is a valid recipe, whose data is there',
  async (name) => {
    const fields = withBuiltInTasks(await readRecipe(installedPath('resources/recipes', name), []))
    const isSimulated = fields.method === 'forecast' && fields.data === undefined
    const recipe = parseRecipe(isSimulated ? { ...fields, data: 'made at first use' } : fields)
    if (!isSimulated) expect(readFileSync(recipe.data).length).toBeGreaterThan(0)
    expect(idleFields(recipe)).toEqual([])
  },
)
