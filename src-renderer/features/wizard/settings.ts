/** The wizard's settings, drawn from the recipe's schema, so that a new field appears here with no more work. */
import { Recipe } from '@contract/recipe'
import { z } from 'zod'

export interface Setting {
  key: keyof Recipe
  title: string
  description: string
  kind: 'number' | 'choice' | 'file'
  choices: string[]
  /** The default as text. Empty when the field has none. */
  initial: string
  /** The values that it takes, such as "a whole number from 1 to 512". */
  accepts: string
  expert: boolean
}

const basic = ['epochs', 'learning_rate', 'eval_fraction']
const answeredEarlier = ['model', 'quant', 'data', 'map']

type Field = z.core.JSONSchema.JSONSchema
const fields = z.toJSONSchema(Recipe, { io: 'input' }).properties as Record<string, Field>

function accepts({ type, minimum, exclusiveMinimum, maximum = Infinity }: Field): string {
  const noun = type === 'integer' ? 'a whole number' : 'a number'
  const bounded = maximum < Number.MAX_SAFE_INTEGER
  if (minimum === undefined) return `${noun} above ${exclusiveMinimum}${bounded ? ` and up to ${maximum}` : ''}`
  return bounded ? `${noun} from ${minimum} to ${maximum}` : `${noun}, ${minimum} or more`
}

/** The schema's help names other fields by their keys, and on screen they go by their titles. */
const withTitles = (help: string) =>
  help.replace(/`(\w+)`/g, (quoted, key: string) => fields[key]?.title?.toLowerCase() ?? quoted)

export const settings: Setting[] = Object.entries(fields)
  .filter(([key, field]) => !answeredEarlier.includes(key) && field.enum?.length !== 1)
  .map(([key, field]) => ({
    key: key as keyof Recipe,
    title: field.title ?? key,
    description: withTitles(field.description ?? ''),
    kind: field.enum ? 'choice' : field.type === 'string' ? 'file' : 'number',
    choices: (field.enum ?? []).map(String),
    initial: String((field.default as string | number | undefined) ?? ''),
    accepts: accepts(field),
    expert: !basic.includes(key),
  }))

/** Turns what was typed into recipe fields, and says what is wrong with the rest. A blank takes the default. */
export function readSettings(typed: Record<string, string>) {
  const values: Record<string, unknown> = {}
  const errors: Record<string, string> = {}
  for (const { key, kind, accepts } of settings) {
    const text = typed[key]?.trim()
    if (!text) continue
    const value = kind === 'number' ? Number(text) : text
    if (Recipe.shape[key].safeParse(value).success) values[key] = value
    else if (kind !== 'number') errors[key] = 'Choose another.'
    else errors[key] = `Enter ${accepts}${text.includes(',') ? ', with no comma' : ''}.`
  }
  return { values, errors }
}
