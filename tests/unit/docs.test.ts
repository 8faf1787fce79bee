import { readdirSync, readFileSync } from 'node:fs'
import type { Command } from 'commander'
import { expect, test } from 'vitest'
import { tables } from '../../scripts/recipe-reference.js'
import { Failure, isBadInput } from '../../src-main/contract/errors'
import { idleFields, parseRecipe } from '../../src-main/contract/recipe-rules'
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

test('docs/recipe.md is what `npm run docs` writes from the schema', () => {
  expect(rowsOf(page('recipe.md'))).toEqual(tables.flat())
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
