import { homedir } from 'node:os'
import { resolve } from 'node:path'
import { InvalidArgumentError, Option } from 'commander'
import type { z } from 'zod'
import { ColumnMap } from '../../contract/dataset'

/** A shell expands `~` only at the start of an argument, and nothing expands it in a recipe. */
export function absolute(path: string, folder = '.'): string {
  return /^~[/\\]/.test(path) ? resolve(homedir(), path.slice(2)) : resolve(folder, path)
}

export function splitAssignment(text: string, form: string): [string, string] {
  const at = text.indexOf('=')
  if (at < 1) throw new InvalidArgumentError(`Write it as ${form}.`)
  return [text.slice(0, at).trim(), text.slice(at + 1)]
}

export type Setting = [key: string, value: string]

export function setOption(): Option {
  return new Option('--set <key=value>', 'set a key of the recipe').argParser(
    (text, earlier: Setting[] = []): Setting[] => [...earlier, splitAssignment(text, 'KEY=VALUE')],
  )
}

export function mapOption(): Option {
  const fields = ColumnMap.keyType.options.join(', ')
  return new Option('--map <field=column>', `the column, by name or number, of one of: ${fields}`).argParser(
    (text, earlier: ColumnMap | undefined): ColumnMap => {
      const [field, column] = splitAssignment(text, 'FIELD=COLUMN')
      if (!ColumnMap.keyType.safeParse(field).success) throw new InvalidArgumentError(`The fields are ${fields}.`)
      return { ...earlier, [field]: /^[1-9]\d{0,5}$/.test(column) ? Number(column) : column }
    },
  )
}

/** Reads a number, and holds it to the range that the contract gives it. */
export function numberIn(schema: z.ZodType): (text: string) => number {
  return (text) => {
    const value = text.trim() === '' ? NaN : Number(text)
    if (!Number.isFinite(value)) throw new InvalidArgumentError('It must be a number.')
    const issue = schema.safeParse(value).error?.issues[0]
    if (issue) throw new InvalidArgumentError(`${issue.message}.`)
    return value
  }
}
