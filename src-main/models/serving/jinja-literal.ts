/** Writes values as Jinja expressions that Python's Jinja, llama.cpp and transformers.js all read alike. */
import { isObject, type Json } from '../../formats/json'

const ESCAPES: Record<string, string> = { '\\': '\\\\', "'": "\\'", '\n': '\\n', '\r': '\\r', '\0': '' }

/**
 * Programs search a template's source for markers such as `<think>` and `[TOOL_CALLS]`, and some rewrite `{% %}` tags
 * even inside quotes. So the text is cut after each opening bracket, and joined again as it is rendered. NUL is left
 * out, since llama.cpp would end the template there.
 */
function textLiteral(text: string): string {
  const pieces = text
    .split(/(?<=[<[{])/)
    .map((piece) => `'${piece.replace(/[\\'\n\r\0]/g, (found) => ESCAPES[found]!)}'`)
  return pieces.length > 1 ? `([${pieces.join(', ')}] | join(''))` : pieces[0]!
}

export function jinjaLiteral(value: Json): string {
  if (typeof value === 'string') return textLiteral(value)
  if (Array.isArray(value)) return `[${value.map(jinjaLiteral).join(', ')}]`
  if (isObject(value)) {
    const fields = Object.entries(value).map(([key, item]) => `${textLiteral(key)}: ${jinjaLiteral(item)}`)
    return `{ ${fields.join(', ')} }`
  }
  // llama.cpp reads no exponent in a number.
  if (typeof value === 'number' && String(value).includes('e')) return `('${value}' | float)`
  return value === null ? 'none' : String(value)
}
