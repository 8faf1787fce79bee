import { InvalidArgumentError, Option } from 'commander'
import type { z } from 'zod'
import { AnswerIndex, Cleaning, ColumnMap, Reading } from '../../contract/dataset'

function splitAssignment(text: string, form: string): [string, string] {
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

function mapOption(): Option {
  const fields = ColumnMap.keyType.options.join(', ')
  return new Option(
    '--map <field=column>',
    `which column holds a field, by name or number, or several as A+B; the fields are ${fields}`,
  ).argParser((text, earlier: ColumnMap | undefined): ColumnMap => {
    const [field, column] = splitAssignment(text, 'FIELD=COLUMN')
    if (!ColumnMap.keyType.safeParse(field).success) throw new InvalidArgumentError(`The fields are ${fields}.`)
    return { ...earlier, [field]: /^[1-9]\d{0,5}$/.test(column) ? Number(column) : column }
  })
}

/** An option whose value is stored under its recipe key, as `header_row`, and not under Commander's `headerRow`. */
class KeyedOption extends Option {
  override attributeName(): string {
    return this.name().replaceAll('-', '_')
  }
}

const keyed = (flags: string, help: string) => new KeyedOption(flags, help)
const collect = (value: string, earlier: string[] = []) => [...earlier, value]

/** The options that say how data is read. */
export function readingOptions(): Option[] {
  const cleaning = (text: string, earlier: Cleaning[] = []) => {
    const steps = Cleaning.array().safeParse(text.split(',').map((step) => step.trim())).data
    if (!steps) throw new InvalidArgumentError(`Choose among ${Cleaning.options.join(', ')}.`)
    return [...earlier, ...steps]
  }
  return [
    mapOption(),
    new Option('--sheet <name>', 'the sheet of a workbook'),
    keyed('--header-row <number>', 'the row that holds the column names, from 1; 0 for none').argParser(
      numberIn(Reading.shape.header_row),
    ),
    new Option('--ignore <column>', 'a column or a key that is not to be used').argParser(collect),
    keyed('--good-labels <value>', 'a value of the label that marks a good reply').argParser(collect),
    keyed('--answer-index <counting>', 'how a numbered answer picks one of the options').choices(AnswerIndex.options),
    new Option('--assistant <name>', 'a speaker to train on, when each row is one message').argParser(collect),
    new Option('--clean <steps>', `any of ${Cleaning.options.join(', ')}`).argParser(cleaning),
    new Option('--system <text>', 'a system prompt for each row that has none'),
  ]
}

/** Returns an argument parser that reads a number and validates it against `schema`. */
export function numberIn(schema: z.ZodType): (text: string) => number {
  return (text) => {
    const value = text.trim() === '' ? NaN : Number(text)
    if (!Number.isFinite(value)) throw new InvalidArgumentError('It must be a number.')
    const issue = schema.safeParse(value).error?.issues[0]
    if (issue) throw new InvalidArgumentError(`${issue.message}.`)
    return value
  }
}
