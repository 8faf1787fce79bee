/** Checks values against the JSON Schemas of tools and actions. */
import { Ajv, type ValidateFunction } from 'ajv'
import type { JsonSchema } from '../contract/agent'
import type { Json } from './json'

const MAX_SCHEMAS = 256
const validators = new Map<string, ValidateFunction>()

function compileStrictly({ $schema: _, ...schema }: JsonSchema): ValidateFunction {
  const ajv = new Ajv({
    strict: false,
    validateFormats: false,
    validateSchema: false,
    unicodeRegExp: JSON.stringify(schema).includes('\\\\p{'),
  })
  return ajv.compile(schema)
}

/** If Ajv cannot compile a schema, as with some older drafts, any value passes and the environment must check it. */
function compile(schema: JsonSchema): ValidateFunction {
  try {
    return compileStrictly(schema)
  } catch {
    return compileStrictly({})
  }
}

/** The keywords of which a schema needs at least one, to say anything about a value. */
const CONSTRAINTS = ['type', 'properties', 'items', 'enum', 'const', 'anyOf', 'oneOf', 'allOf', '$ref']

/** Says why values cannot be checked against `schema`, or returns null. */
export function schemaFault(schema: JsonSchema): string | null {
  if (!CONSTRAINTS.some((keyword) => keyword in schema)) return 'It has no "type" or "properties".'
  try {
    compileStrictly(schema)
    return null
  } catch (error) {
    return `It does not compile: ${(error as Error).message}.`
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
