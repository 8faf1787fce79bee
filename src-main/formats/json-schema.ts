/** Checks values against the JSON Schemas of tools and actions. */
import { Ajv, type ValidateFunction } from 'ajv'
import type { JsonSchema } from '../contract/agent'
import type { Json } from './json'

const MAX_SCHEMAS = 256
const validators = new Map<string, ValidateFunction>()

/** If Ajv cannot compile a schema, as with some older drafts, any value passes and the environment must check it. */
function compile({ $schema: _, ...schema }: JsonSchema): ValidateFunction {
  const ajv = new Ajv({
    strict: false,
    validateFormats: false,
    validateSchema: false,
    unicodeRegExp: JSON.stringify(schema).includes('\\\\p{'),
  })
  try {
    return ajv.compile(schema)
  } catch {
    return ajv.compile({})
  }
}

function validatorFor(schema: JsonSchema): ValidateFunction {
  const key = JSON.stringify(schema)
  if (validators.size > MAX_SCHEMAS) validators.clear()
  if (!validators.has(key)) validators.set(key, compile(schema))
  return validators.get(key)!
}

/**
 * Describes the first way in which `value` violates `schema`, or returns null. `subject` names the value in the text.
 */
export function schemaViolation(value: Json, schema: JsonSchema, subject: string): string | null {
  const validate = validatorFor(schema)
  if (validate(value)) return null
  const { instancePath, message } = validate.errors![0]!
  return `${subject}${instancePath.replaceAll('/', '.')} ${message}.`
}
