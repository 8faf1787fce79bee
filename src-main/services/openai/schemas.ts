/** Checks a request's JSON Schemas against what a grammar can enforce. */
import type { JsonSchema } from '../../contract/agent'
import { WhetstoneError } from '../../contract/errors'
import { unenforcedKeywords } from '../../formats/grammar/schema'
import { ApiError, invalidValue, quoted } from './errors'

/**
 * Names the keywords of the schema in the field `param` that a reply will not be held to, such as `pattern`. A strict
 * schema is a promise that the reply is valid, so one with such a keyword is refused.
 */
export function unenforcedIn(param: string, schema: JsonSchema, strict = false): string[] {
  let keywords: string[]
  try {
    keywords = unenforcedKeywords(schema)
  } catch (error) {
    if (!(error instanceof WhetstoneError)) throw error
    throw invalidValue(param, `"${param}" is not valid. ${error.message} ${error.hint}`)
  }
  if (!strict || keywords.length === 0) return keywords.map((keyword) => `${param}: ${keyword}`)
  const message = `"${param}" has ${quoted(keywords[0]!)}, which cannot be enforced. Remove it, or make "strict" false.`
  throw new ApiError(400, 'unsupported_parameter', message, param)
}
